//! `wavetank coverage`.

use crate::support::Folder;

fn columns<'a>(list: &'a str, mnemonic: &str) -> Option<Vec<&'a str>> {
    let mut lines =
        list.lines().map(|line| line.split("  ").map(str::trim).filter(|it| !it.is_empty()).collect::<Vec<_>>());
    lines.find(|columns| columns[0] == mnemonic)
}

#[test]
fn a_target_lists_every_operation_with_its_evidence() {
    let list = Folder::new().run("coverage --mcpu gfx1201").succeeds();
    assert_eq!(columns(&list, "v_add_nc_u32").unwrap()[1..], ["exact", "compiled code"]);
    assert_eq!(columns(&list, "v_rcp_f32").unwrap()[1..3], ["approximate", "hardware dump"]);
    assert_eq!(columns(&list, "image_sample").unwrap()[1..], ["unsupported"]);
}

#[test]
fn a_file_lists_only_what_it_uses() {
    let folder = Folder::new().with("a.s", "v_sin_f32 v0, v1\ns_endpgm\n");
    let document = folder.run("coverage a.s --mcpu gfx942 --format json").exits(0, &[]).json();
    let operations = document["operations"].as_array().unwrap();
    let listed: Vec<_> =
        operations.iter().map(|it| (it["mnemonic"].as_str().unwrap(), it["bound"].is_string())).collect();
    assert_eq!(listed, [("s_endpgm", false), ("v_sin_f32", true)]);
}

#[test]
fn a_file_that_uses_what_is_unsupported_is_not_judged() {
    let folder = Folder::new().with("a.s", "exp null off, off, off, off done\ns_endpgm\n");
    folder.run("coverage a.s --mcpu gfx900").exits(3, &["not modelled: exp"]);
    folder.run("coverage").exits(2, &["--mcpu"]);
}
