use super::*;

/// `three` is 3; `a` and `b` are labels 16 bytes apart; `far` is in another section.
struct Labels;

impl Symbols for Labels {
    fn value(&mut self, name: Name<'_>) -> Term {
        match name {
            Name::Symbol("three") => Term::Int(3),
            Name::Symbol("a") | Name::Backward(1) => Term::Address(Address::of(0)),
            Name::Symbol("b") | Name::Here => Term::Address(Address::of(16)),
            Name::Symbol("far") => Term::Address(Address::of(99)),
            _ => Term::Unknown,
        }
    }

    fn distance(&self, from: SymbolId, to: SymbolId) -> Option<i64> {
        (from != 99 && to != 99).then(|| i64::from(to) - i64::from(from))
    }
}

fn read<T>(text: &str, part: impl Fn(&mut Reader<'_>) -> Result<T>) -> Result<(T, &str)> {
    let mut labels = Labels;
    let mut reader = Reader::new(text, 0, "gfx942".parse().unwrap(), &mut labels);
    Ok((part(&mut reader)?, &text[reader.end()..]))
}

/// The values are what llvm-mc 22 prints for `.quad EXPRESSION`.
#[test]
fn integers_agree_with_llvm() {
    for (text, value) in [
        ("0x1F + 017 + 0b101 + 10UL", 61),
        ("'a' + '\\n'", 107),
        ("1 + 2 << 3", 17),
        ("1 + 6 & 2", 3),
        ("7 - 2 - 1", 4),
        ("-1 >> 60", 15),
        ("-7 / 2 * 10 + -7 % 2", -31),
        ("1 < 2", -1),
        ("1 <> 1 || 2 && 3", 1),
        ("4 ! -2", 5),
        ("!three + ~[three]", -4),
        ("1.0", 0x3ff0_0000_0000_0000),
        ("0xffffffffffffffff", -1),
        ("max(1, three, -4) /* most */ + or(8, 16)", 27),
        ("alignto(33, 8)", 40),
        ("totalnumvgprs(10, 34)", 46),
        ("extrasgprs(1, 0, 0)", 6),
        ("occupancy(8, 8, 512, 8, 8, 20, 130)", 3),
        ("(b - a) / 4 + (. - 1b)", 20),
    ] {
        assert_eq!(read(text, |reader| reader.expression()), Ok((Term::Int(value), "")), "{text}");
    }
}

#[test]
fn an_operand_ends_where_its_expression_does() {
    for (text, value, rest) in [
        ("- 0.5 clamp", Immediate::Float(-0.5), " clamp"),
        ("1e2, v0", Immediate::Float(100.0), ", v0"),
        ("0x1.8p1", Immediate::Float(3.0), ""),
        (".25", Immediate::Float(0.25), ""),
        ("4 // four", Immediate::Int(4), " // four"),
        ("three+1:7]", Immediate::Int(4), ":7]"),
        ("later@rel32@lo+4", Immediate::Deferred, ""),
        ("1f", Immediate::Deferred, ""),
    ] {
        assert_eq!(read(text, |reader| reader.immediate()), Ok((value, rest)), "{text}");
    }
    assert_eq!(read("-2|, 1", |reader| reader.immediate_in_bars()), Ok((Immediate::Int(-2), "|, 1")));
}

#[test]
fn an_address_keeps_its_specifier_and_addend() {
    let address = Address { symbol: 99, minus: None, addend: 12, specifier: Some(RelocationKind::Rel32Hi) };
    assert_eq!(read("far@rel32@hi+12", |reader| reader.expression()), Ok((Term::Address(address), "")));
}

#[test]
fn errors_point_at_their_cause() {
    let deep = "(".repeat(100_000);
    for (text, span, problem) in [
        ("1 + 4 / (2 - 2)", 4..15, Problem::DivisionByZero),
        ("1 + é", 4..6, Problem::Missing),
        ("(1", 2..2, Problem::Expected(')')),
        ("089", 0..3, Problem::BadNumber("valid octal")),
        ("0x10000000000000000", 0..19, Problem::TooLarge),
        ("a * 2", 0..5, Problem::NotRelocatable),
        ("a@lo", 1..4, Problem::UnknownSpecifier),
        ("alignto(1)", 0..10, Problem::ArgumentCount(2)),
        (&deep, 400..401, Problem::TooDeep),
    ] {
        assert_eq!(read(text, |reader| reader.expression()), Err(ExprError { span, problem }));
    }
}
