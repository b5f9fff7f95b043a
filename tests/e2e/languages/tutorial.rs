//! Follows docs/tutorial.md: runs its `sh` blocks, applies its `diff` blocks, and waits for the lines of its `text` blocks.

use std::fs;
use std::path::{Path, PathBuf};

use pintle_local::Tether;
use pintle_tests::*;

use super::{languages, patiently, shell, succeeds};

/// The tag and the text of each block, but for those under another language's heading.
fn blocks(language: &str) -> Vec<(String, String)> {
    let own = match language {
        "js" => "### TypeScript",
        "python" => "### Python",
        _ => "### Rust",
    };
    let page = fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let (mut blocks, mut applies) = (Vec::new(), true);
    for parts in page.split("```").collect::<Vec<_>>().chunks_exact(2) {
        if let Some(heading) = parts[0].lines().rfind(|line| line.starts_with("##")) {
            applies = heading == own || heading.starts_with("## ");
        }
        let (tag, text) = parts[1].split_once('\n').unwrap();
        blocks.extend(applies.then(|| (tag.to_owned(), text.to_owned())));
    }
    blocks
}

/// Returns the file.
fn apply(project: &Path, diff: &str) -> PathBuf {
    let [name, old, new] = diff.lines().collect::<Vec<_>>()[..] else { panic!("not a diff of one line: {diff}") };
    let file = project.join(name.strip_prefix("--- ").unwrap());
    let source = fs::read_to_string(&file).unwrap();
    assert_contains(&source, &[&old[1..]]);
    fs::write(&file, source.replace(&old[1..], &new[1..])).unwrap();
    file
}

async fn prints(dev: &Process, text: &str) -> String {
    patiently(dev, || dev.log().contains(text)).await;
    dev.says(&[text]).await
}

async fn follow(language: &str) {
    let temporary = Tether::new("pintle-tutorial-").unwrap();
    let project = temporary.folder().join("shop");
    let (mut dev, mut source, mut export, mut output) = (None, None, String::new(), String::new());
    for (tag, text) in blocks(language) {
        let folder = if project.exists() { &project } else { temporary.folder() };
        match (tag.as_str(), &dev) {
            ("sh", _) if text.starts_with("pintle dev") => {
                let started = dev.insert(shell(folder, &format!("exec {text}")));
                export = prints(started, "export KUBECONFIG=").await;
                prints(started, "serving").await;
            }
            ("sh", _) => output = succeeds(folder, &format!("{export}\n{text}")).await,
            ("diff", _) => source = Some(apply(folder, &text)),
            ("text", None) => assert_contains(&output, &text.lines().collect::<Vec<_>>()),
            ("text", Some(dev)) => {
                for line in text.lines() {
                    prints(dev, line).await;
                }
            }
            _ => panic!("the tutorial has a `{tag}` block"),
        }
    }
    assert!(project.join("dist/shop.wasm").is_file());

    let dev = dev.expect("the tutorial runs pintle dev");
    fs::write(source.expect("the tutorial edits the plugin"), "= not a program").unwrap();
    prints(&dev, "the last good build goes on serving").await;
    succeeds(&project, &format!("{export}\nkubectl patch app/hello --type=merge -p '{{\"spec\":{{\"replicas\":1}}}}'"))
        .await;
    prints(&dev, "~ Deployment/hello in default: spec.replicas").await;
    assert_eq!(dev.log().matches("Secret/hello in default").count(), 1);
    dev.stop().await;
}

#[tokio::test]
async fn the_tutorial_works_as_written() {
    for language in languages() {
        follow(language).await;
    }
}
