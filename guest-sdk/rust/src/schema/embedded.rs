//! The schema of a `k8s_openapi` type, found by watching what it asks of a deserializer.
//!
//! That crate's own schemas carry all of the API's documentation. For one pod template, they would
//! make a CRD too large for `kubectl apply`.

use std::borrow::Cow;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Error, Map, Value, json};

use super::{FREE_FORM, INT_OR_STRING};

/// What `#[field(embedded)]` takes a field's schema from.
pub struct Embedded<T>(PhantomData<T>);

impl<T: DeserializeOwned> JsonSchema for Embedded<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<T>().into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let mut schema = Value::Null;
        match T::deserialize(Tracer { schema: &mut schema, depth: 0 }) {
            Ok(_) => schema.try_into().unwrap_or_default(),
            // A type that the tracer cannot satisfy is free-form.
            Err(_) => Schema::default(),
        }
    }
}

/// Deeper than any type of Kubernetes nests. It ends the tracing of a recursive type.
const MAX_DEPTH: usize = 32;

/// Hands a type the least value that it takes, and notes its schema.
struct Tracer<'a> {
    schema: &'a mut Value,
    depth: usize,
}

impl Tracer<'_> {
    fn note(self, schema: Value) {
        *self.schema = schema;
    }

    fn below<'b>(&self, schema: &'b mut Value) -> Result<Tracer<'b>, Error> {
        if self.depth == MAX_DEPTH {
            return Err(serde::de::Error::custom("the type is recursive"));
        }
        Ok(Tracer { schema, depth: self.depth + 1 })
    }
}

macro_rules! scalars {
    ($($method:ident => $visit:ident($value:expr), $schema:tt;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.note(json!($schema));
            visitor.$visit($value)
        }
    )*};
}

impl<'de> Deserializer<'de> for Tracer<'_> {
    type Error = Error;

    scalars! {
        deserialize_bool => visit_bool(false), {"type": "boolean"};
        deserialize_i32 => visit_i32(0), {"type": "integer", "format": "int32"};
        deserialize_i64 => visit_i64(0), {"type": "integer", "format": "int64"};
        deserialize_f64 => visit_f64(0.0), {"type": "number"};
        deserialize_str => visit_str(""), {"type": "string"};
        deserialize_string => visit_str(""), {"type": "string"};
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let is_int_or_string = std::any::type_name::<V::Value>().ends_with("::IntOrString");
        self.note(json!({if is_int_or_string { INT_OR_STRING } else { FREE_FORM }: true}));
        visitor.visit_str("")
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Error> {
        match name {
            "Quantity" => {
                self.note(json!({INT_OR_STRING: true}));
                visitor.visit_newtype_struct("".into_deserializer())
            }
            "Time" | "MicroTime" => {
                self.note(json!({"type": "string", "format": "date-time"}));
                visitor.visit_newtype_struct("1970-01-01T00:00:00Z".into_deserializer())
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let mut item = Value::Null;
        let value = visitor.visit_seq(OneItem(Some(self.below(&mut item)?)))?;
        self.note(json!({"type": "array", "items": item}));
        Ok(value)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let mut entries = Fields { owner: &self, names: vec![""], traced: Map::new() };
        let value = visitor.visit_map(&mut entries)?;
        let values = entries.traced.remove("");
        self.note(json!({"type": "object", "additionalProperties": values}));
        Ok(value)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let is_recursive = name == "JSONSchemaProps";
        let names = if is_recursive { &[] } else { names };
        // A resource checks the values of these two, and does without them.
        let (skipped, names): (Vec<_>, _) = names.iter().copied().partition(|it| matches!(*it, "apiVersion" | "kind"));
        let traced = skipped.into_iter().map(|name| (name.to_owned(), json!({"type": "string"}))).collect();
        let mut fields = Fields { owner: &self, names, traced };
        let value = visitor.visit_map(&mut fields)?;
        let schema = match fields.traced {
            traced if traced.is_empty() => json!({"type": "object", FREE_FORM: true}),
            traced => json!({"type": "object", "properties": traced}),
        };
        self.note(schema);
        Ok(value)
    }

    serde::forward_to_deserialize_any! {
        i8 i16 u8 u16 u32 u64 f32 char bytes byte_buf unit unit_struct tuple tuple_struct enum identifier ignored_any
    }
}

struct OneItem<'a>(Option<Tracer<'a>>);

impl<'de> SeqAccess<'de> for OneItem<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        self.0.take().map(|tracer| seed.deserialize(tracer)).transpose()
    }
}

struct Fields<'a> {
    owner: &'a Tracer<'a>,
    names: Vec<&'static str>,
    traced: Map<String, Value>,
}

impl<'de> MapAccess<'de> for Fields<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        self.names.last().map(|name| seed.deserialize((*name).into_deserializer())).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let schema = self.traced.entry(self.names.pop().unwrap_or_default()).or_insert(Value::Null);
        seed.deserialize(self.owner.below(schema)?)
    }
}
