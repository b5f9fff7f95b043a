//! What the reader makes of good, odd and bad files.

use serde_json::json;

use super::*;

/// The documents in some text, or the line and the problem.
pub fn values(bytes: impl Into<Vec<u8>>) -> Result<Vec<Value>, String> {
    let documents = text::decode(bytes.into()).and_then(|text| parse(&text));
    let documents = documents.map_err(|error| format!("{}: {}", error.line, error.problem))?;
    Ok(documents.into_iter().map(|document| document.value).collect())
}

/// Each object in a folder of these files as `origin key`, or the error.
fn objects(files: &[(&str, &str)]) -> Result<Vec<String>, String> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let relative = |text: String| text.replace(&format!("{}/", folder.path().display()), "");
    let inputs = read_objects(&[folder.path().to_owned()]).map_err(|error| relative(format!("{error:#}")))?;
    Ok(inputs.iter().map(|input| relative(format!("{} {}", input.origin, input.object.key()))).collect())
}

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    for (scalars, expected) in [
        ("0640, 0o17, 0x1F, -0b11, 1_000, +7, 0, 089", json!([416, 15, 31, -3, 1000, 7, 0, 89])),
        (
            "on, Off, y, NO, oN, ~, 'on', !!str 1, !!int '2'",
            json!([true, false, true, false, "oN", null, "on", "1", 2]),
        ),
        ("1e3, 1.0, .5, -1.5e-7, 1e999", json!([1000, 1, 0.5, -1.5e-7, "1e999"])),
        ("9007199254740993, -9223372036854775808", json!([9007199254740993_i64, i64::MIN])),
        (
            "2030-01-02, 1:30, 1.2.3, _1, 0x, +inf, 0+1",
            json!(["2030-01-02", "1:30", "1.2.3", "_1", "0x", "+inf", "0+1"]),
        ),
        (".1_5, ._1, .1_", json!([0.15, "._1", ".1_"])),
        ("!!binary aGk=, {80: a, on: b}", json!(["hi", {"80": "a", "true": "b"}])),
    ] {
        assert_eq!(values(format!("a: [{scalars}]")), Ok(vec![json!({"a": expected})]));
    }
}

#[test]
fn encodings_and_line_ends_change_nothing() {
    let text = "---\n# nothing\n---\na: |\n  é\n  😀\n---\n";
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let joined = format!("\u{feff}# first\n\u{feff}{text}");
    let [windows, old_mac] = ["\r\n", "\r"].map(|end| text.replace('\n', end).into_bytes());
    for bytes in [&windows, &old_mac, &utf16(u16::to_le_bytes), &utf16(u16::to_be_bytes)] {
        let decoded = text::decode(bytes.clone()).ok().unwrap();
        assert_eq!(text::encode_like(bytes, &decoded), *bytes);
    }
    for bytes in [joined.into(), windows, old_mac, utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        assert_eq!(values(bytes), Ok(vec![json!({"a": "é\n😀\n"})]));
    }
}

#[test]
fn aliases_and_merge_keys_are_expanded() {
    let text = "- &a {p: 1, q: 1}\n- &b {q: 2, r: 2}\n- {<<: [*a, *b], p: 3}\n- {q: 4, <<: *b, '<<': *a}";
    let [a, b] = [json!({"p": 1, "q": 1}), json!({"q": 2, "r": 2})];
    assert_eq!(values(text), Ok(vec![json!([a, b, {"p": 3, "q": 1, "r": 2}, {"q": 2, "r": 2, "<<": a}])]));
}

#[test]
fn json_may_be_concatenated_or_turn_out_to_be_yaml() {
    let expected = Ok(vec![json!({"a": "😀"}), json!({"b": 1})]);
    assert_eq!(values(r#"{"a":"\ud83d\ude00"}{"b":1.0}"#), expected);
    assert_eq!(values("{\"a\": \"😀\"}\n---\n{b: 1}"), expected);
}

#[test]
fn bad_text_is_refused_with_its_line() {
    let levels = (0..12).map(|level| format!("- &a{} [{}]\n", level + 1, format!("*a{level},").repeat(9)));
    let bomb = format!("- &a0 {}\n{}", "x".repeat(1000), levels.collect::<String>());
    let nested = |inner: &str| format!("{}{inner}{}", "[".repeat(70), "]".repeat(70));
    for (text, expected) in [
        ("a: 1\nb: 2\na: 3".into(), "3: the key `a` appears twice"),
        ("{\"a\": 1,\n\"a\": 2}".into(), "2: the key `a` appears twice"),
        ("a: 1\n b: 2".into(), "2: invalid YAML"),
        ("{\"a\": 1,\n\"b\": [}".into(), "2: invalid JSON"),
        ("```yaml\na: 1\n```".into(), "1: this is a Markdown fence"),
        ("{\n  // why\n  \"a\": 1\n}".into(), "2: JSON has no comments"),
        ("{\"é\": 1, /* why */\n\"b\": 2}".into(), "1: JSON has no comments"),
        ("// why\n{\n\"a\": 1}".into(), "1: JSON has no comments"),
        ("a:\u{a0}1\nb: 2".into(), "1: this line has a no-break space"),
        ("a: 1\rb: 2\ra: 3".into(), "3: the key `a` appears twice"),
        ("a: 1\nb: .inf".into(), "2: JSON has no infinity"),
        ("a: 1\nb: {{ .Values.b }}".into(), "2: a key must be a string"),
        ("a: &a [*a]".into(), "1: an alias must follow"),
        ("a: 1\n\0b: 2".into(), "2: a control character"),
        ("[".repeat(100_000), "1: lists and maps nest deeper"),
        ("- ".repeat(100_000), "1: lists and maps nest deeper"),
        (format!("a: &a {}\nb: {}", nested(""), nested("*a")), "2: lists and maps nest deeper"),
        (bomb, "6: aliases expand past the limit"),
    ] {
        let message = values(text).unwrap_err();
        assert!(message.starts_with(expected), "expected `{expected}`: {message}");
    }
    assert!(values(*b"a: 1\nb: \xe9").unwrap_err().starts_with("2: a control character or another encoding"));
}

#[test]
fn endless_input_is_refused_at_the_size_limit() {
    assert!(text::read(std::io::repeat(b' ')).unwrap_err().to_string().contains("limit of 32 MiB"));
}

#[test]
fn a_folder_is_read_in_order_and_lists_are_unpacked() {
    let list = "# two\napiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Secret, metadata: {name: s}}";
    let typed = r#"{"kind": "List", "items": null}
                   {"apiVersion": "v1", "kind": "PodList", "items": [{"metadata": {"name": "p"}}]}"#;
    let found = objects(&[("b.yml", list), ("a.json", typed), ("README.md", "not: [yaml")]);
    assert_eq!(found.unwrap(), ["a.json:2 Pod/p", "b.yml:5 Secret/s"]);
}

#[test]
fn what_is_no_object_is_refused_with_its_place() {
    for (text, expected) in [
        ("\nwords", "a.yaml:2: expected a Kubernetes object"),
        ("apiVersion: v1\nkind: list\nitems: []", "a.yaml:2: kind: must be `List`"),
        ("kind: Pod", "a.yaml:1: apiVersion: is required"),
        ("apiVersion: v1\nkind: Pod\nmetadata: 3", "a.yaml:3: metadata.name: is required"),
        ("---\n---\napiVersion: v1\nkind: Pod\nmetadata:\n  name: no", "a.yaml:6: metadata.name: must be a string"),
        (
            "{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {a: b,\n  a.b/c: 1.0}}}",
            "a.yaml:2: metadata.labels.a.b/c: must be",
        ),
        ("[]\n[\n\t{\n\t\t\"apiVersion\": 1\n\t}\n]\n[]", "a.yaml:4: [0].apiVersion: must be a string"),
    ] {
        let message = objects(&[("a.yaml", text)]).unwrap_err();
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn a_single_value_is_at_most_one_document() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let read = |text| fs::write(&file, text).map(|()| read_single(file.path()).map(|(value, _)| value)).unwrap();
    assert_eq!(read("# none").unwrap(), json!({}));
    assert_eq!(read("---\nport: 80\n---\n").unwrap(), json!({"port": 80}));
    assert!(read("a: 1\n---\nb: 2").unwrap_err().to_string().contains(":3: a second document"));
}
