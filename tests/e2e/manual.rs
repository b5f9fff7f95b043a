//! The pages of the manual that are made from the binary. `make docs` writes them, and these tests check them.

use pintle_tests::*;

/// The words of each command, from `pintle` itself down, with its help.
pub async fn commands() -> Vec<(String, String)> {
    let (mut found, mut waiting) = (Vec::new(), vec!["pintle".to_owned()]);
    while let Some(command) = waiting.pop() {
        let words: Vec<&str> = command.split(' ').skip(1).chain(["--help"]).collect();
        let help = pintle(&words).env("COLUMNS", "100").succeeds().await;
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let names: Vec<&str> = names.filter(|name| !["", "help"].contains(name)).collect();
        waiting.extend(names.iter().rev().map(|name| format!("{command} {name}")));
        found.push((command, help));
    }
    found
}

pub struct Field {
    /// Such as `spec.grants.objects[].verbs`.
    pub path: String,
    pub schema: Value,
    pub is_required: bool,
}

/// The fields of the spec and the status of `ClusterPlugin` or `Plugin`.
pub async fn fields(kind: &str) -> Vec<Field> {
    fn collect(prefix: &str, schema: &Value, found: &mut Vec<Field>) {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let (path, is_required) = (format!("{prefix}{name}"), items(&schema["required"]).contains(&json!(name)));
            found.push(Field { path: path.clone(), schema: field.clone(), is_required });
            collect(&format!("{path}."), field, found);
            collect(&format!("{path}[]."), &field["items"], found);
        }
    }
    let printed: Value = pintle(&["install", "--host", "-o=json"]).succeeds().await.parse().unwrap();
    let crd = items(&printed["items"]).iter().find(|it| it["spec"]["names"]["kind"] == kind).unwrap();
    let mut found = Vec::new();
    collect("", &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], &mut found);
    found.retain(|field| field.path.starts_with("spec.") || field.path.starts_with("status."));
    found
}

impl Field {
    pub fn type_name(&self) -> String {
        match [&self.schema["type"], &self.schema["items"]["type"]].map(Value::as_str) {
            [_, Some(item)] => format!("list of {item}s"),
            [own, None] => own.unwrap().to_owned(),
        }
    }

    pub fn values(&self) -> impl Iterator<Item = &str> {
        items(&self.schema["enum"]).iter().chain(items(&self.schema["items"]["enum"])).filter_map(Value::as_str)
    }

    fn row(&self, remark: &str) -> String {
        let values: Vec<String> = self.values().map(|value| format!("`{value}`")).collect();
        let values = if values.is_empty() { String::new() } else { format!(": {}", values.join(", ")) };
        let required = if self.is_required { ", required" } else { "" };
        let description = self.schema["description"].as_str().unwrap().replace('\n', " ").replace('|', "\\|");
        format!("| `{}` | {}{required}{values} | {description}{remark} |\n", self.path, self.type_name())
    }
}

fn check(page: &str, title: &str, body: &str) {
    let (file, text) = (repository().join(page), format!("# {title}\n\n<!-- Made by `make docs`. -->\n\n{body}"));
    if std::env::var_os("PINTLE_WRITE_DOCS").is_some() {
        std::fs::write(&file, &text).unwrap();
    }
    assert!(std::fs::read_to_string(file).is_ok_and(|it| it == text), "{page} is out of date: run `make docs`");
}

#[tokio::test]
async fn the_page_on_commands_is_up_to_date() {
    let section = |(command, help): (String, String)| {
        let lines: Vec<&str> = help.lines().map(str::trim_end).collect();
        format!("## {command}\n\n```text\n{}\n```\n", lines.join("\n"))
    };
    check("docs/commands.md", "Commands", &commands().await.into_iter().map(section).collect::<Vec<_>>().join("\n"));
}

#[tokio::test]
async fn the_page_on_resources_is_up_to_date() {
    let mut body =
        "`ClusterPlugin` and `Plugin` are in `pintle.dev/v1alpha1`, and have the same fields but for those marked. \
                    [Shipping plugins](shipping.md) and [Tenants](tenants.md) show them in use.\n"
            .to_owned();
    let (all, tenants) = (fields("ClusterPlugin").await, fields("Plugin").await);
    for part in ["spec", "status"] {
        body += &format!("\n## {part}\n\n| field | type | |\n| --- | --- | --- |\n");
        for field in all.iter().filter(|field| field.path.starts_with(part)) {
            let is_shared = tenants.iter().any(|it| it.path == field.path);
            body += &field.row(if is_shared { "" } else { " *Not in a `Plugin`.*" });
        }
    }
    check("docs/resources.md", "Resources", &body);
}

#[tokio::test]
async fn every_link_between_pages_leads_to_a_file_and_a_heading() {
    let listed = tool("git", &["ls-files", "*.md"]).folder(repository()).succeeds().await;
    let slug = |heading: &str| {
        let kept = heading.trim().to_lowercase().replace(|it: char| !it.is_alphanumeric() && !" -_".contains(it), "");
        kept.replace(' ', "-")
    };
    let mut broken = Vec::new();
    for page in listed.lines().filter(|page| !page.contains("/scaffolds/")).map(|page| repository().join(page)) {
        let text = std::fs::read_to_string(&page).unwrap();
        let prose: String = text.split('`').step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let file = if path.is_empty() { page.clone() } else { page.with_file_name("").join(path) };
            let target = std::fs::read_to_string(&file).unwrap_or_default();
            let mut headings = target.lines().filter(|line| line.starts_with('#'));
            if !file.exists() || !(anchor.is_empty() || headings.any(|it| slug(it.trim_start_matches('#')) == anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
