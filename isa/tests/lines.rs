//! Single instructions against what llvm-mc made of them, and the register model against LLVM's numbers.

mod support;

use wavetank_isa::{Half, Inst, Reg, RegClass, RegFile, Target, WaveSize, asm};

#[test]
fn lines_give_llvms_bytes_and_text() {
    for row in support::rows() {
        let inst = Inst::parse(row.target, &row.line).unwrap_or_else(|error| panic!("{}: {error}", row.line));
        let mut bytes = Vec::new();
        inst.encode(&mut bytes);
        assert_eq!((&bytes, inst.to_string()), (&row.bytes, row.text.clone()));
        assert_eq!(Inst::decode(row.target, &bytes).unwrap().to_string(), row.text);
    }
}

#[test]
fn each_rule_has_its_message() {
    for (target, (line, words)) in support::rows().into_iter().filter_map(|row| Some((row.target, row.twin?))) {
        let error = Inst::parse(target, &line).expect_err(&line);
        assert!(!words.is_empty() && error.message.contains(words), "{line}: {error}");
    }
}

#[test]
fn an_error_points_at_its_cause_and_offers_a_fix() {
    for (line, cause, fix) in
        [("global_load_dwordx2 v[3:4], v0, s[0:1]", "v[3:4]", "v[2:3]"), ("v_mvo_b32 v0, v1", "v_mvo_b32", "v_mov_b32")]
    {
        let error = Inst::parse("gfx942".parse().unwrap(), line).unwrap_err();
        assert_eq!((&line[error.span], error.fix.as_deref()), (cause, Some(fix)));
    }
}

#[test]
fn unused_bits_do_not_hide_an_instruction() {
    let target: Target = "gfx1250".parse().unwrap();
    // llvm-mc writes d0710001 7c000000 7c7c0400 for this, and cannot read what hand-written kernels have.
    let bytes = [0xd031_0000_u32, 0, 0x7c7c_0400].map(u32::to_le_bytes).concat();
    let inst = Inst::decode(target, &bytes).unwrap();
    assert_eq!((&*inst.to_string(), inst.is_canonical()), ("tensor_load_to_lds s[0:3], s[4:11]", false));
}

fn reg(file: RegFile, index: u32, dwords: u32) -> Reg {
    Reg::new(file, index, dwords).unwrap()
}

#[test]
fn files_and_tuples_have_their_sizes() {
    for (file, count) in [(RegFile::Vgpr, 1024), (RegFile::Agpr, 256), (RegFile::Sgpr, 106)] {
        assert!(Reg::new(file, count - 1, 1).is_ok() && Reg::new(file, count - 1, 2).is_err());
    }
    let widths: Vec<_> = (0..40).filter(|&dwords| Reg::new(RegFile::Vgpr, 0, dwords).is_ok()).collect();
    assert_eq!(widths, [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 16, 32]);
}

#[test]
fn classes_end_where_llvms_do() {
    use RegClass::*;
    let classes = |reg: Reg| [All, Low128, Low256, EvenAligned, VgprOrAgpr].map(|class| u8::from(reg.is_in(class)));
    assert_eq!(classes(reg(RegFile::Vgpr, 126, 2)), [1, 1, 1, 1, 1]);
    assert_eq!(classes(reg(RegFile::Vgpr, 127, 2)), [1, 0, 1, 0, 1]);
    assert_eq!(classes(reg(RegFile::Vgpr, 254, 4)), [1, 0, 0, 1, 1]);
    assert_eq!(classes(reg(RegFile::Agpr, 1, 1)), [0, 0, 0, 1, 1]);
    assert_eq!(classes(reg(RegFile::Sgpr, 0, 2)), [0; 5]);
}

#[test]
fn register_codes_are_llvms() {
    let high = reg(RegFile::Vgpr, 1023, 1).with_half(Half::High).unwrap();
    let codes = [reg(RegFile::Sgpr, 105, 1), reg(RegFile::Agpr, 255, 1), high].map(Reg::llvm_code);
    assert_eq!(codes, [Some(105), Some(0x8ff), Some(0x17ff)]);
    assert_eq!(high.to_string(), "v1023.h");
}

/// From "DWARF Register Mapping" in LLVM's AMDGPUUsage.
#[test]
fn dwarf_numbers_are_llvms() {
    for (file, index, wave32, wave64) in [
        (RegFile::Sgpr, 63, Some(95), Some(95)),
        (RegFile::Sgpr, 64, Some(1088), Some(1088)),
        (RegFile::Vgpr, 0, Some(1536), Some(2560)),
        (RegFile::Vgpr, 511, Some(2047), Some(3071)),
        (RegFile::Vgpr, 512, Some(3584), None),
        (RegFile::Vgpr, 1023, Some(4095), None),
        (RegFile::Agpr, 0, Some(2048), Some(3072)),
    ] {
        for (wave, number) in [(WaveSize::Wave32, wave32), (WaveSize::Wave64, wave64)] {
            let register = reg(file, index, 1);
            assert_eq!(register.dwarf_number(wave), number, "{register}");
            assert_eq!(number.and_then(|number| Reg::from_dwarf_number(number, wave)), number.map(|_| register));
        }
    }
}

#[test]
fn a_file_keeps_the_names_of_its_registers() {
    let mut options = asm::Options::default();
    options.target = "gfx900".parse().ok();
    let text = ".set row, 4\n.set base, 8\nv_add_u32 v[row+1], s[base], v0\n";
    let assembly = asm::assemble("a.s", text.as_bytes(), &options).unwrap();
    let names: Vec<_> = assembly.register_names().iter().map(|name| (&*name.name, name.register)).collect();
    assert_eq!(names, [("row", reg(RegFile::Vgpr, 4, 1)), ("base", reg(RegFile::Sgpr, 8, 1))]);
}
