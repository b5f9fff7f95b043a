//! `pintle new`: copies a scaffold, and the SDK that it needs, into a new folder.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use crate::build::{self, Language, shell_word};
use crate::{embedded, terminal};

/// Stands for the plugin's name in a scaffold's files, outside `vendor/`.
const NAME: &str = "PLUGIN_NAME";
/// Stands for the command that installs the Python tools.
const INSTALL: &str = "INSTALL_PYTHON_TOOLS";
const SDK_PACKAGES: [&str; 3] = ["pintle-sdk", "pintle-sdk-macros", "pintle-plan"];

/// Make a folder with a working plugin, its tests and a copy of the SDK
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pintle new shop\n  pintle new operators/shop --lang python")]
pub struct Args {
    /// The folder to make. Its last part names the plugin
    #[arg(value_name = "NAME")]
    dir: PathBuf,
    /// The language to write it in
    #[arg(long, value_enum, default_value = "rust")]
    lang: Language,
}

pub fn run(args: &Args) -> Result<()> {
    create(&args.dir, scaffold(args.lang, name_of(&args.dir)?)?)?;
    let native_test = match args.lang {
        Language::Rust => "cargo test".to_owned(),
        Language::Python => format!("{}\n  .venv/bin/pytest", build::python::install_command(Path::new("."))),
        Language::Js => "npm install\n  npm test".to_owned(),
    };
    let dir = shell_word(&args.dir);
    terminal::print(&format!("Made {dir}. Next:\n  cd {dir}\n  {native_test}\n  pintle dev .\n"))
}

/// Contents by relative path.
pub type Files = BTreeMap<String, Cow<'static, [u8]>>;

pub fn scaffold(language: Language, name: &str) -> Result<Files> {
    let folder = match language {
        Language::Rust => "rust",
        Language::Python => "python",
        Language::Js => "js",
    };
    embedded::files(folder).map(|(path, content)| Ok((path.to_owned(), fill_in(path, content, name)?))).collect()
}

/// Makes a folder that did not exist, with all the files or not at all.
pub fn create(dir: &Path, files: Files) -> Result<()> {
    let cannot_make = || format!("cannot make the folder {}", dir.display());
    fs::create_dir_all(dir.parent().unwrap_or(dir)).with_context(cannot_make)?;
    match fs::create_dir(dir) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            bail!("{} exists already: choose another name, or move it away", dir.display())
        }
        made => made.with_context(cannot_make)?,
    }
    embedded::write(dir, files).inspect_err(|_| drop(fs::remove_dir_all(dir)))
}

/// A folder's name becomes a package's, the manifest's and a part of an API group.
pub fn name_of(dir: &Path) -> Result<&str> {
    let name = dir.file_name().unwrap_or(dir.as_os_str()).to_str().unwrap_or("?");
    ensure!(
        pintle_plan::names::is_dns_label(name) && name.starts_with(|first: char| first.is_ascii_lowercase()),
        "{name:?} cannot name a plugin: use up to 63 lower-case letters, digits and inner hyphens, \
         starting with a letter, as in `web-shop`"
    );
    ensure!(!SDK_PACKAGES.contains(&name), "{name} is a package of the SDK: choose another name");
    Ok(name)
}

fn fill_in(path: &str, content: &'static [u8], name: &str) -> Result<Cow<'static, [u8]>> {
    let text = String::from_utf8_lossy(content);
    let filled = match path {
        // The repository's workspace, whose other members are not copied.
        "vendor/pintle/Cargo.toml" => text.split_inclusive('\n').filter(|line| !line.starts_with("members")).collect(),
        // npm would install the SDK's linters too.
        "vendor/pintle-sdk/package.json" => {
            let mut package: Map<String, Value> = serde_json::from_str(&text)?;
            package.retain(|field, _| field != "devDependencies" && field != "scripts");
            format!("{:#}\n", Value::from(package))
        }
        _ if path.starts_with("vendor/") => return Ok(content.into()),
        _ => text.replace(NAME, name).replace(INSTALL, &build::python::install_command(Path::new("."))),
    };
    Ok(filled.into_bytes().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create(dir: &Path, lang: Language) -> Result<()> {
        super::create(dir, scaffold(lang, name_of(dir)?)?)
    }

    #[test]
    fn a_scaffold_is_complete_and_in_its_language() {
        for language in [Language::Rust, Language::Python, Language::Js] {
            let folder = tempfile::tempdir().unwrap();
            let dir = folder.path().join("operators/web-shop");
            create(&dir, language).unwrap();
            assert_eq!(Language::of(&dir).unwrap(), language);
            assert!(["README.md", ".gitignore", "examples", "vendor"].iter().all(|part| dir.join(part).exists()));
            for file in build::sources(&dir).unwrap() {
                let text = fs::read_to_string(&file).unwrap();
                assert!(!text.contains(NAME) && !text.contains(INSTALL), "{}", file.display());
            }
        }
    }

    #[test]
    fn a_bad_name_makes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["Shop", "web_shop", "1st", "shop-", "a b", "é", "a.b", "..", &"a".repeat(64), "pintle-sdk"] {
            let error = create(&folder.path().join("new").join(name), Language::Rust).unwrap_err().to_string();
            assert!(error.contains("cannot name a plugin") || error.contains("choose another name"), "{error}");
        }
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }

    #[test]
    fn what_exists_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("shop/README.md");
        fs::create_dir(folder.path().join("shop")).unwrap();
        fs::write(&file, "mine").unwrap();
        let error = create(&folder.path().join("shop"), Language::Python).unwrap_err().to_string();
        assert!(error.contains("exists already"), "{error}");
        assert_eq!(fs::read_to_string(file).unwrap(), "mine");
    }
}
