//! `#[schema]`: the derives that make a type part of a resource or a configuration.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Attribute, Data, DeriveInput, Error, Fields, Path, Token};

use crate::field;

pub fn schema(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let mut rules = Vec::new();
    syn::meta::parser(|meta| match field::name_of(&meta).as_str() {
        "rule" => field::rule(&meta).map(|rule| rules.push(rule)),
        _ => Err(meta.error("expected `rule`")),
    })
    .parse2(options)?;
    derive(syn::parse2(item)?, &rules)
}

pub fn derive(mut item: DeriveInput, rules: &[TokenStream]) -> syn::Result<TokenStream> {
    if !item.generics.params.is_empty() {
        return Err(Error::new_spanned(&item.generics, "a generic type has no one schema: name the types"));
    }
    let name = item.ident.clone();
    let mut derives = take_derives(&mut item.attrs)?;
    let mut implied = vec!["Clone", "Debug", "PartialEq"];
    let (rename, groups): (_, Vec<&mut Fields>) = match &mut item.data {
        Data::Struct(data) => ("rename_all", vec![&mut data.fields]),
        Data::Enum(data) => {
            if data.variants.iter().all(|variant| variant.fields.is_empty()) {
                implied.extend(["Copy", "Eq"]);
            }
            ("rename_all_fields", data.variants.iter_mut().map(|variant| &mut variant.fields).collect())
        }
        Data::Union(_) => return Err(Error::new_spanned(&name, "expected a struct or an enum")),
    };

    let (mut default_fns, mut defaults) = (Vec::new(), Vec::new());
    for (index, field) in groups.into_iter().flatten().enumerate() {
        let function = format_ident!("__default_{index}");
        let ty = field.ty.clone();
        defaults.push(match field::rewrite(field, &name, &function)? {
            Some(value) => {
                default_fns.push(quote!(fn #function() -> #ty { #value }));
                quote!(Self::#function())
            }
            None => quote!(::core::default::Default::default()),
        });
    }

    // The derived `Default` would not know of the fields' own defaults.
    let mut default_impl = None;
    if let Data::Struct(data) = &item.data
        && !default_fns.is_empty()
        && derives.extract_if(.., |path| path.is_ident("Default")).count() > 0
    {
        let members = data.fields.members();
        default_impl = Some(quote! {
            #[automatically_derived]
            impl ::core::default::Default for #name {
                fn default() -> Self {
                    Self { #(#members: #defaults),* }
                }
            }
        });
    }

    derives.retain(|path| !implied.iter().any(|name| path.is_ident(name)));
    let implied = implied.iter().map(|name| format_ident!("{name}"));
    let rename = (!field::serde_says(&item.attrs, rename)).then(|| format_ident!("{rename}")).into_iter();
    Ok(quote! {
        #[derive(#(#implied,)* #(#derives,)*)]
        #[derive(::pintle_sdk::serde::Serialize, ::pintle_sdk::serde::Deserialize, ::pintle_sdk::schemars::JsonSchema)]
        #[serde(crate = "::pintle_sdk::serde" #(, #rename = "camelCase")*)]
        #[schemars(crate = "::pintle_sdk::schemars" #(, #rules)*)]
        #item

        impl #name {
            #(#default_fns)*
        }

        #default_impl
    })
}

fn take_derives(attributes: &mut Vec<Attribute>) -> syn::Result<Vec<Path>> {
    let mut derives = Vec::new();
    for attribute in attributes.extract_if(.., |attribute| attribute.path().is_ident("derive")) {
        derives.extend(attribute.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated)?);
    }
    Ok(derives)
}
