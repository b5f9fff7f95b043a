//! The attribute macros of `pintle-sdk`. Use them through that crate.

mod data;
mod field;
mod hook;
mod kind;

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;

/// Makes a struct or an enum fit to be part of a spec, a status or a configuration.
///
/// It derives `Clone`, `Debug`, `PartialEq`, `Serialize`, `Deserialize` and `JsonSchema`. Fields
/// are named in camel case, and doc comments become descriptions. An `Option`, a `bool`, a list or
/// a map may be left out. A `#[derive(Default)]` below the attribute respects the fields' defaults.
///
/// `#[schema(rule("CEL", "message"))]` validates the whole value. A field takes `#[field(…)]`:
///
/// | option | meaning |
/// | --- | --- |
/// | `default`, `default = EXPR` | its value when it is left out |
/// | `required` | a `bool`, list or map that may not be left out |
/// | `min = N`, `max = N` | bounds of a number |
/// | `min_len = N`, `max_len = N` | bounds of a string's or a list's length |
/// | `pattern = "REGEX"` | what a string must match |
/// | `rule("CEL", "message")` | a validation rule |
/// | `immutable` | the API server refuses to change its value; unless it is required or has a default, it can still be added or removed |
/// | `key = "name"` | a list whose items are told apart by this field |
/// | `embedded` | its type is from `k8s_openapi`, or is an `Option`, list or map of one |
///
/// `#[serde(…)]` and `#[schemars(…)]` work as usual.
#[proc_macro_attribute]
pub fn schema(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(data::schema, options, item)
}

/// Defines a custom resource. The struct is its `spec`, with all that [`macro@schema`] offers.
///
/// | option | meaning |
/// | --- | --- |
/// | `group = "…"`, `version = "…"` | required |
/// | `kind = "…"` | by default the struct's name |
/// | `plural = "…"` | by default the kind in lower case, with an English plural ending |
/// | `short_names("…")`, `categories("…")` | other names for `kubectl get` |
/// | `cluster` | it is cluster-scoped |
/// | `status = TYPE` | the status, less `conditions` and `observedGeneration` |
/// | `observed_generation = false` | the status has no such field |
/// | `stored_defaults = false` | the API server writes no default into the spec; decoding still fills them in |
/// | `column("Name", ".json.path")` | a printer column between `Ready` and `Age`; a third argument `wide` hides it by default |
/// | `scale(".spec.path", ".status.path")` | the scale subresource; a third path names the label selector |
/// | `rule("CEL", "message")` | a validation rule for the spec |
#[proc_macro_attribute]
pub fn parent(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(kind::parent, options, item)
}

/// Names a kind that exists already: `#[kind(api_version = "apps/v1", kind = "Deployment")]`.
///
/// The struct's fields are those top-level fields of the object that the plugin wants decoded. It
/// may have none. `kind` is by default the struct's name.
#[proc_macro_attribute]
pub fn kind(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(kind::existing, options, item)
}

/// Marks a `fn(&Parent<K, C>, &mut Desired) -> Result<()>` as the reconciler of kind `K`.
///
/// | option | meaning |
/// | --- | --- |
/// | `writes(…)`, `reads(…)`, `adopts(…)`, `patches(…)` | the access that it asks for; `adopts` includes `writes` |
/// | `defines(Route)` | ships the CRD of a `#[parent]` type that no hook reconciles |
/// | `cross_namespace` | a namespaced parent may reach other namespaces |
/// | `finalize = PATH` | a `fn(&Parent<K, C>, Departure, &mut Desired) -> Result<Teardown>` |
/// | `decorator` | it leaves the parent's status to the parent's owner |
/// | `labels = "…"`, `annotations = "…"` | selectors for the parents that it serves |
///
/// Access lists types, or strings such as `"Secret"`, `"apps/Deployment"`, `"apps/*"` and `"*"`.
/// An entry can be narrowed: `Secret(names = ["ca"], namespaces = ["platform"])`.
#[proc_macro_attribute]
pub fn reconcile(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(hook::reconcile, options, item)
}

/// Marks a `fn(&Review<K, C>, &mut Verdict) -> Result<()>` as a policy.
///
/// It is called for the kinds in `reviews(…)` and `mutates(…)`. These and `reads(…)` list kinds as
/// [`macro@reconcile`] does, and `cross_namespace` lets it read other namespaces than the object's.
/// It sees creates and updates, unless `operations(create, delete)` names others, and of the
/// subresources only those in `subresources("exec")`.
#[proc_macro_attribute]
pub fn review(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(hook::review, options, item)
}

fn expand(with: fn(Tokens, Tokens) -> syn::Result<Tokens>, options: TokenStream, item: TokenStream) -> TokenStream {
    with(options.into(), item.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

#[cfg(test)]
mod tests {
    use quote::quote;

    use super::*;

    #[test]
    fn a_misused_attribute_says_what_it_expects() {
        let app = || {
            quote!(
                struct App {}
            )
        };
        let hook = || {
            quote!(
                fn app(app: &Parent<App>, out: &mut Desired) -> Result<()> {}
            )
        };
        for (result, expected) in [
            (kind::parent(quote!(version = "v1"), app()), "needs `group"),
            (kind::parent(quote!(group = "apps", version = "v1"), app()), "such as `example.com`"),
            (kind::parent(quote!(group = "a.b", version = "v1", colour), app()), "expected `group`"),
            (
                kind::parent(
                    quote!(group = "a.b", version = "v1"),
                    quote!(
                        enum App {}
                    ),
                ),
                "a struct with named fields",
            ),
            (kind::parent(quote!(group = "a.b", version = "v1", column("A", "spec.a")), app()), "starts with a dot"),
            (kind::existing(quote!(), app()), "needs `api_version"),
            (
                data::schema(
                    quote!(),
                    quote!(
                        struct A<T>(T);
                    ),
                ),
                "generic",
            ),
            (
                data::schema(
                    quote!(),
                    quote!(
                        struct A {
                            #[field(minimum = 1)]
                            a: u8,
                        }
                    ),
                ),
                "expected `default`",
            ),
            (data::schema(quote!(rule("self.a")), app()), "rule(\"CEL\", \"message\")"),
            (hook::reconcile(quote!(owns(Secret)), hook()), "expected `writes`"),
            (hook::reconcile(quote!(writes("apps/v1/Deployment")), hook()), "without a version"),
            (hook::reconcile(quote!(writes("v1/Secret")), hook()), "without a version"),
            (
                hook::reconcile(
                    quote!(),
                    quote!(
                        async fn app(a: A, b: B) {}
                    ),
                ),
                "cannot be async",
            ),
            (
                hook::reconcile(
                    quote!(),
                    quote!(
                        fn app() {}
                    ),
                ),
                "&mut Desired",
            ),
            (hook::review(quote!(reads(Secret)), hook()), "needs `reviews"),
            (hook::review(quote!(reviews(Pod), operations(patch)), hook()), "expected `create`"),
        ] {
            let message = result.expect_err(expected).to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
