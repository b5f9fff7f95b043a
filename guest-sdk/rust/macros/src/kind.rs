//! `#[parent]` and `#[kind]`: types that stand for a kind of object.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::{Data, DeriveInput, Error, Fields, Ident, LitBool, LitStr, Token, Type, parenthesized};

use crate::data;
use crate::field::{list, name_of, rule};

pub fn parent(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let item = parse_struct(item)?;
    let name = item.ident.clone();
    let (mut group, mut version, mut kind) = (None, None, name.to_string());
    let (mut rules, mut settings) = (Vec::new(), Vec::new());
    syn::meta::parser(|meta| {
        match name_of(&meta).as_str() {
            "group" => group = Some(text(&meta)?),
            "version" => version = Some(text(&meta)?),
            "kind" => kind = text(&meta)?.value(),
            "rule" => rules.push(rule(&meta)?),
            _ => settings.push(crd_setting(&meta)?),
        }
        Ok(())
    })
    .parse2(options)?;
    let (Some(group), Some(version)) = (group, version) else {
        return Err(Error::new(Span::call_site(), "a parent needs `group = \"…\"` and `version = \"…\"`"));
    };
    if !group.value().contains('.') {
        return Err(Error::new(group.span(), "a custom resource's group is a domain name, such as `example.com`"));
    }
    let api_version = format!("{}/{}", group.value(), version.value());
    let item = data::derive(item, &rules)?;
    Ok(quote! {
        #item

        impl ::pintle_sdk::View for #name {
            fn decode(object: &::pintle_sdk::Value) -> ::pintle_sdk::Result<Self> {
                ::pintle_sdk::__private::decode_spec(object)
            }
        }

        impl ::pintle_sdk::Kind for #name {
            const API_VERSION: &'static str = #api_version;
            const KIND: &'static str = #kind;

            fn crd() -> ::core::option::Option<::pintle_sdk::Value> {
                ::core::option::Option::Some(::pintle_sdk::__private::Crd::new::<Self>()#(.#settings)*.build())
            }
        }
    })
}

pub fn existing(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let item = parse_struct(item)?;
    let name = item.ident.clone();
    let (mut api_version, mut kind) = (None, name.to_string());
    syn::meta::parser(|meta| {
        match name_of(&meta).as_str() {
            "api_version" => api_version = Some(text(&meta)?),
            "kind" => kind = text(&meta)?.value(),
            _ => return Err(meta.error("expected `api_version` or `kind`")),
        }
        Ok(())
    })
    .parse2(options)?;
    let api_version = api_version.ok_or_else(|| Error::new(Span::call_site(), "a kind needs `api_version = \"…\"`"))?;
    let item = data::derive(item, &[])?;
    Ok(quote! {
        #item

        impl ::pintle_sdk::View for #name {
            fn decode(object: &::pintle_sdk::Value) -> ::pintle_sdk::Result<Self> {
                ::pintle_sdk::decode("", object)
            }
        }

        impl ::pintle_sdk::Kind for #name {
            const API_VERSION: &'static str = #api_version;
            const KIND: &'static str = #kind;
        }
    })
}

/// One option of `#[parent]`, as a call of the CRD's builder.
fn crd_setting(meta: &ParseNestedMeta) -> syn::Result<TokenStream> {
    match name_of(meta).as_str() {
        "plural" => text(meta).map(|plural| quote!(plural(#plural))),
        "short_names" => list::<syn::LitStr>(meta).map(|names| quote!(short_names(&[#(#names),*]))),
        "categories" => list::<syn::LitStr>(meta).map(|names| quote!(categories(&[#(#names),*]))),
        "cluster" => Ok(quote!(cluster_scoped())),
        "status" => meta.value()?.parse::<Type>().map(|status| quote!(status::<#status>())),
        "observed_generation" => meta.value()?.parse::<LitBool>().map(|on| quote!(observed_generation(#on))),
        "stored_defaults" => meta.value()?.parse::<LitBool>().map(|on| quote!(stored_defaults(#on))),
        "column" => column(meta),
        "scale" => match list::<syn::LitStr>(meta)? {
            paths if matches!(paths.len(), 2 | 3) => {
                paths.iter().try_for_each(check_path)?;
                Ok(quote!(scale(&[#(#paths),*])))
            }
            _ => Err(meta.error("expected `scale(\".spec.replicas\", \".status.replicas\")`")),
        },
        _ => Err(meta.error(
            "expected `group`, `version`, `kind`, `plural`, `short_names`, `categories`, `cluster`, `status`, \
             `observed_generation`, `stored_defaults`, `column`, `scale` or `rule`",
        )),
    }
}

fn column(meta: &ParseNestedMeta) -> syn::Result<TokenStream> {
    let list;
    parenthesized!(list in meta.input);
    let name: LitStr = list.parse()?;
    list.parse::<Token![,]>()?;
    let path: LitStr = list.parse()?;
    check_path(&path)?;
    list.parse::<Option<Token![,]>>()?;
    let wide = match list.parse::<Option<Ident>>()? {
        Some(word) if word != "wide" => return Err(Error::new(word.span(), "expected `wide`")),
        word => word.is_some(),
    };
    Ok(quote!(column(#name, #path, #wide)))
}

fn check_path(path: &LitStr) -> syn::Result<()> {
    if path.value().starts_with('.') {
        return Ok(());
    }
    Err(Error::new(path.span(), "a path starts with a dot, as in `.spec.replicas`"))
}

fn text(meta: &ParseNestedMeta) -> syn::Result<LitStr> {
    meta.value()?.parse()
}

fn parse_struct(item: TokenStream) -> syn::Result<DeriveInput> {
    let item: DeriveInput = syn::parse2(item)?;
    match &item.data {
        Data::Struct(data) if matches!(data.fields, Fields::Named(_)) => Ok(item),
        _ => Err(Error::new(item.ident.span(), "expected a struct with named fields, or with `{}` for none")),
    }
}
