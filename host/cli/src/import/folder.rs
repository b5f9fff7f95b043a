//! The files of an imported plugin: a scaffold's, with the hooks in place of its source.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::build::Language;
use crate::new::{self, Files};

const PYTHON_ENTRY: &str = r#""""Runs the hooks in hooks/ for the controllers in metacontroller.json."""

from pathlib import Path

from pintle_sdk import metacontroller

plugin = metacontroller.load(Path(__file__).parent)
"#;

const JS_ENTRY: &str = r#"// Runs the hooks in hooks/ for the controllers in metacontroller.json.

import { metacontroller } from "pintle-sdk/metacontroller";

import settings from "./metacontroller.json";

export default metacontroller(settings, {
"#;

const README: &str = "\
A Pintle plugin that runs the Metacontroller hooks in `hooks/`. `metacontroller.json` has the controllers, and the
manifest that follows from them. `vendor/` holds the SDK.

```sh
pintle render . -f parent.yaml    # print a parent's children
pintle dev .                      # serve it on a local control plane
pintle build                      # write the component
```
";

pub struct Hooks {
    pub language: Language,
    /// Names and contents, in the order given.
    files: Vec<(String, Vec<u8>)>,
}

impl Hooks {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let language = language_of(paths.first().context("give a hook with --hook")?)?;
        let mut files: Vec<(String, Vec<u8>)> = Vec::new();
        for path in paths {
            let name = path.file_name().and_then(|name| name.to_str()).context("a hook's name must be UTF-8")?;
            ensure!(language_of(path)? == language, "{name} is in another language: import it as a plugin of its own");
            ensure!(files.iter().all(|(other, _)| other != name), "two hooks are named {name}: rename one");
            files.push((name.into(), fs::read(path).with_context(|| format!("cannot read {}", path.display()))?));
        }
        Ok(Self { language, files })
    }

    /// `/sync` goes to `sync.js` if there is one, and otherwise to the first file.
    pub fn serving(&self, path: &str) -> &str {
        let names = || self.files.iter().map(|(name, _)| name.as_str());
        let is_named = |name: &&str| name.rsplit_once('.').map(|(stem, _)| stem) == path.split(['/', '?']).nth(1);
        names().find(is_named).or_else(|| names().next()).unwrap_or_default()
    }
}

fn language_of(hook: &Path) -> Result<Language> {
    match hook.extension().and_then(|extension| extension.to_str()) {
        Some("py") => Ok(Language::Python),
        Some("js" | "cjs" | "mjs" | "ts") => Ok(Language::Js),
        _ => bail!("{} is not a .py or .js file: port the hook to Python or JavaScript", hook.display()),
    }
}

pub fn files(name: &str, hooks: Hooks, settings: &Value, notes: &[String]) -> Result<Files> {
    let mut files = new::scaffold(hooks.language, name)?;
    files.retain(|path, _| path.starts_with("vendor/") || path == ".gitignore" || path == "pyproject.toml");
    let mut add = |path: &str, text: String| files.insert(path.into(), text.into_bytes().into());
    if hooks.language == Language::Python {
        add("plugin.py", PYTHON_ENTRY.into());
    } else {
        let line = |(file, _): &(String, _)| {
            format!("  {}: () => require({}),\n", json!(file), json!(format!("./hooks/{file}")))
        };
        add("index.js", format!("{JS_ENTRY}{}}});\n", hooks.files.iter().map(line).collect::<String>()));
        // With no "type", a hook may be CommonJS or a module.
        let package = json!({"name": name, "private": true, "dependencies": {"pintle-sdk": "file:vendor/pintle-sdk"}});
        add("package.json", format!("{package:#}\n"));
    }
    add("metacontroller.json", format!("{settings:#}\n"));
    let heading = if notes.is_empty() { "" } else { "\n## What differs from Metacontroller\n\n" };
    let notes: String = notes.iter().map(|note| format!("- {note}\n")).collect();
    add("README.md", format!("# {name}\n\n{README}{heading}{notes}"));
    files.extend(hooks.files.into_iter().map(|(file, content)| (format!("hooks/{file}"), content.into())));
    Ok(files)
}
