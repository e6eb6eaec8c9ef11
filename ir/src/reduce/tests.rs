use super::*;

fn reduced(text: &str, holds: impl Fn(&str) -> bool) -> String {
    let one_by_one = reduce(text, 1, &mut |texts| Some(texts.iter().map(|text| holds(text)).collect()));
    assert!(
        holds(&one_by_one)
            && holds(&reduce(text, 8, &mut |texts| Some(texts.iter().map(|text| holds(text)).collect())))
    );
    one_by_one
}

/// As clang prints it: numbered values, an entry block with no label, comments, attributes and metadata.
const PRINTED: &str = r#"; ModuleID = 'a.c'
source_filename = "a;b.c"
%struct.pair = type { i32, i32 }
@unused = global %struct.pair zeroinitializer

define i32 @other(i32 %0) #0 {
  %2 = add i32 %0, 1
  ret i32 %2
}

define i32 @f(i32 noundef %0, i32 noundef %1) #0 {
  %3 = tail call i32 @other(i32 %0), !note !0
  switch i32 %1, label %7 [
    i32 0, label %4
    i32 1, label %4
  ]

4:                                    ; preds = %2, %2, %4
  %5 = phi i32 [ %3, %2 ], [ %3, %2 ], [ %6, %4 ]
  %6 = mul nsw i32 %5, %1
  %again = icmp ult i32 %6, 9
  br i1 %again, label %4, label %7

7:
  %8 = phi i32 [ 0, %2 ], [ %6, %4 ]
  ret i32 %8
}

attributes #0 = { nounwind "a"="%b }" }
!0 = !{!"@other"}
"#;

#[test]
fn only_what_the_predicate_needs_is_left() {
    let wanted =
        "define i32 @f(i32 noundef %n.0, i32 noundef %n.1) {\nn.2:\n  %n.6 = mul i32 %n.0, %n.1\n  ret i32 %n.6\n}\n";
    assert_eq!(reduced(PRINTED, |text| text.contains("mul")), wanted);
    let as_saved = format!("\u{feff}{}", PRINTED.replace('\n', " \r\n").replace("  ", "\t"));
    assert_eq!(reduced(&as_saved, |text| text.contains("mul")), wanted);
}

#[test]
fn something_unused_can_be_kept() {
    let wanted = "%struct.pair = type { i32, i32 }\n@unused = global %struct.pair zeroinitializer\n";
    assert_eq!(reduced(PRINTED, |text| text.contains("@unused")), wanted);
}

#[test]
fn a_predicate_that_refuses_or_stops_gets_its_text_back() {
    assert_eq!(reduce(PRINTED, 4, &mut |texts| Some(vec![false; texts.len()])), PRINTED);
    assert_eq!(reduce(PRINTED, 4, &mut |_| None), PRINTED);
}

#[test]
fn joined_modules_keep_their_own_globals() {
    let module = "@\"a b\" = global i8 0\ndeclare void @g(ptr)\ndefine void @f() {\nb:\n  call void @g(ptr @\"a b\")\n  ret void\n}\n";
    let second =
        "@\"m1.a b\" = global i8 0\ndefine void @m1.f() {\nb:\n  call void @g(ptr @\"m1.a b\")\n  ret void\n}\n";
    assert_eq!(join(&[module, module]), module.replace("@\"a", "@\"m0.a").replace("@f", "@m0.f") + second);
}

#[test]
fn result_types_are_read_from_the_text() {
    for (instruction, ty) in [
        ("fcmp nnan olt <3 x half> %a, %b", "<3 x i1>"),
        ("select i1 %c, ptr addrspace(3) %a, ptr addrspace(3) null", "ptr addrspace(3)"),
        ("zext nneg <2 x i8> %a to <2 x i24>", "<2 x i24>"),
        ("tail call noundef range(i32 0, 64) i32 @f(i64 ptrtoint (ptr @g to i64))", "i32"),
        ("shufflevector <2 x float> %a, <2 x float> poison, <4 x i32> zeroinitializer", "<4 x float>"),
        ("extractvalue { <2 x i16>, <2 x i1> } %a, 1", "<2 x i1>"),
        ("atomicrmw add ptr %p, i64 1 monotonic", "i64"),
    ] {
        assert_eq!(text::result_type(instruction).as_deref(), Some(ty), "{instruction}");
    }
}
