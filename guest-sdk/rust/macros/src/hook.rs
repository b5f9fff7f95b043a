//! `#[reconcile]` and `#[review]`: functions that the host calls, and the access that they need.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Error, Expr, Ident, ItemFn, LitStr, Path, Token, parenthesized, token};

use crate::field::{list, name_of};

pub fn reconcile(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let function = parse_hook(item, "fn(&Parent<K>, &mut Desired) -> Result<()>")?;
    let (mut access, mut settings, mut defined) = (Vec::new(), Vec::new(), Vec::<Path>::new());
    syn::meta::parser(|meta| {
        let value = || meta.value()?.parse::<Expr>();
        match name_of(&meta).as_str() {
            "writes" => access.push(allow(&meta, &["write"])?),
            "reads" => access.push(allow(&meta, &["read"])?),
            "adopts" => access.push(allow(&meta, &["write", "adopt"])?),
            "patches" => access.push(allow(&meta, &["patch"])?),
            "cross_namespace" => access.push(quote!(access.cross_namespace();)),
            "defines" => defined.extend(list::<Path>(&meta)?),
            "decorator" => settings.push(quote!(decorator())),
            "finalize" => settings.push(value().map(|hook| quote!(finalize(#hook)))?),
            "labels" => settings.push(value().map(|selector| quote!(labels(#selector)))?),
            "annotations" => settings.push(value().map(|selector| quote!(annotations(#selector)))?),
            _ => {
                return Err(meta.error(
                    "expected `writes`, `reads`, `adopts`, `patches`, `defines`, `cross_namespace`, `finalize`, \
                     `decorator`, `labels` or `annotations`",
                ));
            }
        }
        Ok(())
    })
    .parse2(options)?;
    let name = &function.sig.ident;
    let (hook, access) = (quote!(::pintle_sdk::__private::Reconciler::new(#name)#(.#settings)*), collect(&access));
    Ok(register(
        &function,
        &quote!(add_reconciler(#hook)),
        &quote!(add_reconciler(#hook, #access)#(; manifest.define::<#defined>())*),
    ))
}

pub fn review(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let function = parse_hook(item, "fn(&Review<K>, &mut Verdict) -> Result<()>")?;
    let (mut access, mut has_subject) = (Vec::new(), false);
    syn::meta::parser(|meta| {
        let name = name_of(&meta);
        has_subject |= name == "reviews" || name == "mutates";
        access.push(match name.as_str() {
            "reviews" => allow(&meta, &["review"])?,
            "mutates" => allow(&meta, &["review", "mutate"])?,
            "reads" => allow(&meta, &["read"])?,
            "cross_namespace" => quote!(access.cross_namespace();),
            "operations" => {
                let operations = list::<Ident>(&meta)?;
                if let Some(unknown) = operations
                    .iter()
                    .find(|it| !["create", "update", "delete", "connect"].iter().any(|known| *it == known))
                {
                    return Err(Error::new(unknown.span(), "expected `create`, `update`, `delete` or `connect`"));
                }
                let operations = operations.iter().map(Ident::to_string);
                quote!(access.operations(&[#(#operations),*]);)
            }
            "subresources" => {
                let subresources = list::<LitStr>(&meta)?;
                quote!(access.subresources(&[#(#subresources),*]);)
            }
            _ => {
                return Err(meta.error(
                    "expected `reviews`, `mutates`, `reads`, `cross_namespace`, `operations` or `subresources`",
                ));
            }
        });
        Ok(())
    })
    .parse2(options)?;
    if !has_subject {
        return Err(Error::new(Span::call_site(), "a policy needs `reviews(…)` or `mutates(…)` to name its kinds"));
    }
    let (name, access) = (&function.sig.ident, collect(&access));
    let add = quote!(add_policy(#name, #access));
    Ok(register(&function, &add, &add))
}

fn collect(access: &[TokenStream]) -> TokenStream {
    quote!({
        #[allow(unused_mut)]
        let mut access = ::pintle_sdk::__private::Access::default();
        #(#access)*
        access
    })
}

/// Gives the function a type of the same name, by which `plugin!` finds its options.
fn register(function: &ItemFn, to_plugin: &TokenStream, to_manifest: &TokenStream) -> TokenStream {
    let (visibility, name) = (&function.vis, &function.sig.ident);
    quote! {
        #function

        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #visibility enum #name {}

        impl ::pintle_sdk::__private::Hook for #name {
            fn register(plugin: &mut ::pintle_sdk::Plugin) {
                plugin.#to_plugin;
            }

            fn describe(manifest: &mut ::pintle_sdk::__private::Manifest) {
                manifest.#to_manifest;
            }
        }
    }
}

fn parse_hook(item: TokenStream, expected: &str) -> syn::Result<ItemFn> {
    let function: ItemFn = syn::parse2(item)?;
    if let Some(keyword) = &function.sig.asyncness {
        return Err(Error::new_spanned(keyword, "a hook cannot be async: its reads are answered at once"));
    }
    if function.sig.inputs.len() != 2 {
        return Err(Error::new_spanned(&function.sig, format!("expected `{expected}`")));
    }
    Ok(function)
}

fn allow(meta: &ParseNestedMeta, verbs: &[&str]) -> syn::Result<TokenStream> {
    let rules = list::<Rule>(meta)?.into_iter().map(|rule| {
        let Rule { kind, names, namespaces } = rule;
        quote!(access.allow(&[#(#verbs),*], #kind, &#names, &#namespaces);)
    });
    Ok(rules.collect())
}

/// `Secret`, `"apps/Deployment"` or `Secret(names = ["ca"])`.
struct Rule {
    /// An expression for the group and the kind.
    kind: TokenStream,
    names: TokenStream,
    namespaces: TokenStream,
}

impl Parse for Rule {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let kind = if input.peek(LitStr) {
            group_and_kind(&input.parse()?)?
        } else {
            let ty = Path::parse_mod_style(input)?;
            quote!(::pintle_sdk::__private::group_and_kind::<#ty>())
        };
        let mut rule = Self { kind, names: quote!([]), namespaces: quote!([]) };
        if input.peek(token::Paren) {
            let limits;
            parenthesized!(limits in input);
            while !limits.is_empty() {
                let limit = match limits.parse::<Ident>()? {
                    word if word == "names" => &mut rule.names,
                    word if word == "namespaces" => &mut rule.namespaces,
                    word => return Err(Error::new(word.span(), "expected `names` or `namespaces`")),
                };
                limits.parse::<Token![=]>()?;
                *limit = limits.parse::<Expr>().map(|list| quote!(#list))?;
                limits.parse::<Option<Token![,]>>()?;
            }
        }
        Ok(rule)
    }
}

fn group_and_kind(literal: &LitStr) -> syn::Result<TokenStream> {
    match literal.value().split('/').collect::<Vec<_>>()[..] {
        ["*"] => Ok(quote!(("*", "*"))),
        [kind] => Ok(quote!(("", #kind))),
        [group, kind] if group != "v1" => Ok(quote!((#group, #kind))),
        _ => Err(Error::new(literal.span(), "expected \"Kind\" or \"group/Kind\", without a version")),
    }
}
