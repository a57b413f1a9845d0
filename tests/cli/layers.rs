//! Imports run one way.

use crate::sandbox::project_file;

#[test]
fn a_module_uses_only_those_before_it() {
    let library = std::fs::read_to_string(project_file("src/lib.rs")).unwrap();
    let layers: Vec<_> = library.lines().filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';')).collect();
    assert!(layers.len() > 10);
    for (index, layer) in layers.iter().enumerate() {
        let entries = walkdir::WalkDir::new(project_file(&format!("src/{layer}"))).into_iter().map(Result::unwrap);
        for file in entries.filter(|entry| entry.path().extension().is_some_and(|ending| ending == "rs")) {
            let source = std::fs::read_to_string(file.path()).unwrap();
            let upward = layers[index + 1..].iter().find(|later| source.contains(&format!("crate::{later}")));
            assert_eq!(upward, None, "{}", file.path().display());
        }
    }
}
