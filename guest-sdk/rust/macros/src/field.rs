//! Turns `#[field(…)]` and a field's type into attributes for serde and schemars.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::meta::ParseNestedMeta;
use syn::parse::Parse;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, Field, Ident, Lit, Token, Type, parenthesized, parse_quote};

#[derive(Default)]
struct Options {
    default: Option<TokenStream>,
    required: bool,
    /// Schemars takes both bounds in one option.
    length: Vec<TokenStream>,
    schemars: Vec<TokenStream>,
}

impl Options {
    fn parse(&mut self, meta: &ParseNestedMeta, ty: &Type) -> syn::Result<()> {
        let value = || meta.value()?.parse::<Expr>();
        let keyword = |keyword: &str| value().map(|value| quote!(extend(#keyword = (#value))));
        let attribute = match name_of(meta).as_str() {
            "default" => {
                self.default = Some(match meta.input.peek(Token![=]).then(value).transpose()? {
                    Some(Expr::Lit(text)) if matches!(text.lit, Lit::Str(_)) => quote!(#text.into()),
                    Some(value) => quote!(#value),
                    None => quote!(::core::default::Default::default()),
                });
                return Ok(());
            }
            "required" => {
                self.required = true;
                return Ok(());
            }
            "min" => keyword("minimum")?,
            "max" => keyword("maximum")?,
            "pattern" => keyword("pattern")?,
            "min_len" => return value().map(|min| self.length.push(quote!(min = #min))),
            "max_len" => return value().map(|max| self.length.push(quote!(max = #max))),
            "rule" => rule(meta)?,
            "immutable" => quote!(transform = ::pintle_sdk::__private::rule("self == oldSelf", "cannot be changed")),
            "key" => {
                let key = value()?;
                quote!(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = [#key]))
            }
            "embedded" => {
                let with = quote!(::pintle_sdk::__private::Embedded<#ty>).to_string();
                quote!(with = #with)
            }
            _ => {
                return Err(meta.error(
                    "expected `default`, `required`, `min`, `max`, `min_len`, `max_len`, `pattern`, `rule`, \
                     `immutable`, `key` or `embedded`",
                ));
            }
        };
        self.schemars.push(attribute);
        Ok(())
    }
}

/// Rewrites one field's attributes. Returns its own default, if it has one: the caller makes that
/// the body of the associated function `default_fn` of `owner`.
pub fn rewrite(field: &mut Field, owner: &Ident, default_fn: &Ident) -> syn::Result<Option<TokenStream>> {
    let mut options = Options::default();
    for attribute in field.attrs.extract_if(.., |attribute| attribute.path().is_ident("field")) {
        attribute.parse_nested_meta(|meta| options.parse(&meta, &field.ty))?;
    }
    if let bounds @ [_, ..] = &options.length[..] {
        options.schemars.push(quote!(length(#(#bounds),*)));
    }
    let says = |word| serde_says(&field.attrs, word);
    let mut serde = Vec::new();
    if options.default.is_some() {
        let path = format!("{owner}::{default_fn}");
        serde.push(quote!(default = #path));
    } else if field.ident.is_some() && !options.required && !says("flatten") && !says("default") {
        let is_absent = match type_name(&field.ty).as_str() {
            "Option" => Some("::core::option::Option::is_none".to_owned()),
            "Vec" | "BTreeMap" | "BTreeSet" | "HashMap" | "HashSet" | "Map" | "Labels" => {
                Some(format!("<{}>::is_empty", field.ty.to_token_stream()))
            }
            _ => None,
        };
        if is_absent.is_some() || type_name(&field.ty) == "bool" {
            serde.push(quote!(default));
        }
        if let Some(is_absent) = is_absent.filter(|_| !says("skip_serializing_if")) {
            serde.push(quote!(skip_serializing_if = #is_absent));
        }
    }
    field.attrs.extend(serde.iter().map(|option| -> Attribute { parse_quote!(#[serde(#option)]) }));
    field.attrs.extend(options.schemars.iter().map(|option| -> Attribute { parse_quote!(#[schemars(#option)]) }));
    Ok(options.default)
}

/// Parses `rule("CEL", "message")` into an option for schemars.
pub fn rule(meta: &ParseNestedMeta) -> syn::Result<TokenStream> {
    match &list::<syn::LitStr>(meta)?[..] {
        [rule, message] => Ok(quote!(transform = ::pintle_sdk::__private::rule(#rule, #message))),
        _ => Err(meta.error("expected `rule(\"CEL\", \"message\")`")),
    }
}

/// Parses `(a, b)`.
pub fn list<T: Parse>(meta: &ParseNestedMeta) -> syn::Result<Vec<T>> {
    let list;
    parenthesized!(list in meta.input);
    Ok(Punctuated::<T, Token![,]>::parse_terminated(&list)?.into_iter().collect())
}

pub fn name_of(meta: &ParseNestedMeta) -> String {
    meta.path.get_ident().map(Ident::to_string).unwrap_or_default()
}

/// Whether a `#[serde(…)]` among these has this option.
pub fn serde_says(attributes: &[Attribute], option: &str) -> bool {
    attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("serde"))
        .filter_map(|attribute| attribute.meta.require_list().ok())
        .flat_map(|list| list.tokens.clone())
        .any(|token| matches!(token, TokenTree::Ident(word) if word == option))
}

fn type_name(ty: &Type) -> String {
    match ty {
        Type::Path(ty) => ty.path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default(),
        Type::Group(group) => type_name(&group.elem),
        _ => String::new(),
    }
}
