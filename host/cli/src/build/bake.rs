//! Has a core module answer `describe` with a constant, and empties the functions that then cannot run.
//!
//! The code that derives CRDs from types is a third of a small plugin. A host would compile it, and keep it in memory.

use std::collections::HashMap;

use anyhow::{Context, Result};
use wasm_encoder::{
    CodeSection, DataCountSection, DataSection, Function, MemArg, MemArgTarget, Module, RawSection, SectionId,
};
use wasmparser::{ElementItems, ExternalKind, FunctionBody, Operator, Parser, Payload, TypeRef};

const DESCRIBE: &str = "pintle:plugin/manifest@1.0.0#describe";
const ALLOCATE: &str = "cabi_realloc";

/// What a module's sections say of its functions, which are numbered from the first that is imported.
#[derive(Default)]
struct Outline<'a> {
    imported: u32,
    bodies: Vec<FunctionBody<'a>>,
    exports: HashMap<&'a str, u32>,
    /// Those that can run without a direct call.
    roots: Vec<u32>,
    segments: Vec<&'a [u8]>,
    /// All but the code and the data.
    sections: Vec<RawSection<'a>>,
}

/// `None` for a module with other toolchains' ways of naming a function, which is best left as it is.
pub fn bake(module: &[u8], manifest: &str) -> Result<Option<Vec<u8>>> {
    let Some(outline) = Outline::read(module)? else { return Ok(None) };
    let (Some(&describe), Some(&allocate)) = (outline.exports.get(DESCRIBE), outline.exports.get(ALLOCATE)) else {
        return Ok(None);
    };
    let mut data = DataSection::new();
    outline.segments.iter().for_each(|segment| _ = data.raw(segment));
    let constant = constant(allocate, data.len(), manifest.len().try_into()?);
    data.passive(manifest.bytes());

    let (is_live, mut code, mut empty) = (outline.live_without(describe)?, CodeSection::new(), Function::new([]));
    empty.instructions().unreachable().end();
    for ((index, body), is_live) in (outline.imported..).zip(&outline.bodies).zip(is_live) {
        match is_live {
            _ if index == describe => code.function(&constant),
            true => code.raw(body.as_bytes()),
            false => code.function(&empty),
        };
    }

    let mut baked = Module::new();
    let (custom, others): (Vec<_>, Vec<_>) = outline.sections.iter().partition(|it| it.id == SectionId::Custom as u8);
    others.into_iter().for_each(|section: &RawSection| _ = baked.section(section));
    baked.section(&DataCountSection { count: data.len() }).section(&code).section(&data);
    custom.into_iter().for_each(|section| _ = baked.section(section));
    Ok(Some(baked.finish()))
}

/// Returns a copy of the segment as a string, which the module's own clean-up after `describe` can free.
fn constant(allocate: u32, segment: u32, length: i32) -> Function {
    let (text, pair, word) =
        (0, 1, |offset| MemArg { offset, align: 2, target: MemArgTarget::Memory(0), ordering: None });
    let mut function = Function::new([(2, wasm_encoder::ValType::I32)]);
    let mut code = function.instructions();
    for (local, alignment, size) in [(text, 1, length), (pair, 4, 8)] {
        code.i32_const(0).i32_const(0).i32_const(alignment).i32_const(size).call(allocate).local_set(local);
    }
    code.local_get(text).i32_const(0).i32_const(length).memory_init(0, segment);
    code.local_get(pair).local_get(text).i32_store(word(0));
    code.local_get(pair).i32_const(length).i32_store(word(4));
    code.local_get(pair).end();
    function
}

impl<'a> Outline<'a> {
    fn read(module: &'a [u8]) -> Result<Option<Self>> {
        let mut outline = Self::default();
        let bytes = |range: std::ops::Range<u64>| {
            module.get(range.start.try_into()?..range.end.try_into()?).context("the module is truncated")
        };
        for payload in Parser::new(0).parse_all(module) {
            let payload = payload?;
            let mut section = payload.as_section();
            match payload {
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        outline.imported += u32::from(matches!(import?.ty, TypeRef::Func(_)));
                    }
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        let export = export?;
                        if export.kind == ExternalKind::Func {
                            outline.exports.insert(export.name, export.index);
                            outline.roots.push(export.index);
                        }
                    }
                }
                Payload::StartSection { func, .. } => outline.roots.push(func),
                Payload::ElementSection(elements) => {
                    for element in elements {
                        let ElementItems::Functions(functions) = element?.items else { return Ok(None) };
                        outline.roots.extend(functions.into_iter().collect::<Result<Vec<_>, _>>()?);
                    }
                }
                Payload::CodeSectionEntry(body) => outline.bodies.push(body),
                Payload::CodeSectionStart { .. } | Payload::DataCountSection { .. } => section = None,
                Payload::DataSection(segments) => {
                    section = None;
                    for segment in segments {
                        outline.segments.push(bytes(segment?.range)?);
                    }
                }
                _ => {}
            }
            if let Some((id, range)) = section {
                outline.sections.push(RawSection { id, data: bytes(range)? });
            }
        }
        Ok(Some(outline))
    }

    /// For each body, whether it can run once `replaced` calls nothing that is not exported.
    fn live_without(&self, replaced: u32) -> Result<Vec<bool>> {
        let (mut is_live, mut reached) = (vec![false; self.bodies.len()], self.roots.clone());
        while let Some(function) = reached.pop() {
            let Some(at) = function.checked_sub(self.imported).filter(|_| function != replaced) else { continue };
            let (seen, body) =
                is_live.iter_mut().zip(&self.bodies).nth(at as usize).context("a function is missing")?;
            if std::mem::replace(seen, true) {
                continue;
            }
            for operator in body.get_operators_reader()? {
                if let Operator::Call { function_index }
                | Operator::ReturnCall { function_index }
                | Operator::RefFunc { function_index } = operator?
                {
                    reached.push(function_index);
                }
            }
        }
        Ok(is_live)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_describe_alone_calls_is_emptied() {
        let module = wat::parse_str(format!(
            r#"(module
                (import "host" "log" (func $log))
                (memory 1) (data (i32.const 0) "kept") (table funcref (elem $pointed_at))
                (func (export "{DESCRIBE}") (result i32) call $schema call $shared call $pointed_at i32.const 0)
                (func (export "{ALLOCATE}") (param i32 i32 i32 i32) (result i32) i32.const 8)
                (func (export "reconcile") call $shared)
                (func $schema call $deep) (func $deep call $schema) (func $shared call $log) (func $pointed_at nop))"#
        ))
        .unwrap();
        let baked = bake(&module, r#"{"name":"shop"}"#).unwrap().unwrap();
        wasmparser::validate(&baked).unwrap();
        let outline = Outline::read(&baked).unwrap().unwrap();
        let is_empty: Vec<bool> = outline.bodies.iter().map(|body| body.as_bytes() == [0, 0, 0x0b]).collect();
        assert_eq!(is_empty, [false, false, false, true, true, false, false]);
        assert!(outline.segments[0].ends_with(b"kept") && outline.segments[1].ends_with(br#"{"name":"shop"}"#));
    }
}
