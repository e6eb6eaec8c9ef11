//! Finds the vector registers whose values no longer matter at a barrier, such as those that held a tile of LDS.
//! Writing them to their homes would take longer than the arithmetic on them, and fill the host's cache.
//!
//! Such a register is never named again, or is next loaded whole on the straight way to another barrier. The second
//! half of that keeps it from deciding whether a loop is polling, since no loop with a barrier is.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use wavetank_isa::{Class, Encoding, Modifier, RegFile, Role};

use crate::Simd;
use crate::lower::{Context, Lowering, Needs, Program};
use crate::machine::{Dispatch, Vreg};
use crate::ops;

const MAX_VISITS: usize = 2048;

type Registers = BTreeSet<Vreg>;

/// Whether barriers hold waves up in this launch, and nobody looks at the registers that they end with.
pub(super) fn applies(dispatch: &Dispatch, lanes: usize) -> bool {
    dispatch.items_per_group() > lanes && dispatch.preset.is_none()
}

pub(super) fn is_barrier(cx: &Lowering<'_>) -> bool {
    cx.name == "s_barrier" || (cx.name == "s_barrier_wait" && cx.field(Modifier::Imm) as i16 == -1)
}

/// Those of `registers` that are dead at an address, where EXEC is full.
pub(super) fn dead(program: &Program<'_>, (start, context): (u64, Context), registers: Registers) -> Registers {
    let (mut dead, mut seen) = (registers.clone(), FxHashMap::<_, Registers>::default());
    // Each way has the registers that still hold their values, and those loaded since the last branch or barrier.
    let mut ways = vec![(start, true, registers, Registers::new())];
    for _ in 0..MAX_VISITS {
        let Some((address, is_full, mut kept, mut loaded)) = ways.pop() else { return dead };
        let earlier = seen.entry((address, is_full)).or_default();
        kept.retain(|register| dead.contains(register));
        if loaded.is_empty() && kept.is_subset(earlier) {
            continue;
        }
        earlier.extend(&kept);
        let (Ok(inst), needs) = (program.decode(address, context.mode), Needs::default()) else { break };
        let cx = &Lowering::new(&inst, address, context, program.dispatch, Simd::PORTABLE, &needs);
        if ops::lower(cx).is_err() || cx.is_relative() {
            break;
        }
        let parts = inst.halves().map_or_else(|| vec![inst.clone()], Vec::from);
        let (mut named, mut whole) = (Vec::new(), Vec::new());
        for part in parts.iter().map(|part| cx.of_half(part)) {
            for (role, reg) in part.inst.accesses().filter_map(|access| access.role.zip(access.operand.reg())) {
                let list = if role == Role::Dst && is_full && loads_whole(cx) { &mut whole } else { &mut named };
                list.extend(
                    part.vector(role).into_iter().flat_map(|first| (0..reg.dwords()).map(move |at| first + at)),
                );
            }
        }
        named.iter().filter(|register| kept.contains(register)).for_each(|register| _ = dead.remove(register));
        loaded.extend(whole.into_iter().filter(|register| kept.remove(register)));
        let names_exec = |reg: wavetank_isa::Reg| reg.file() == RegFile::Exec;
        let changes_exec = inst.accesses().any(|access| access.written && access.operand.reg().is_some_and(names_exec));
        let is_full = is_full && !changes_exec && !cx.name.contains("exec_") && !cx.name.starts_with("v_cmpx");
        let next = match ops::branch_label(cx) {
            _ if is_barrier(cx) || cx.name == "s_endpgm" => {
                loaded.clear();
                [(cx.name != "s_endpgm").then(|| cx.next_address()), None]
            }
            Some(label) => {
                std::mem::take(&mut loaded).iter().for_each(|register| _ = dead.remove(register));
                [(cx.name != "s_branch").then(|| cx.next_address()), Some(label)]
            }
            None if needs.ends_block.get() => break,
            None => [Some(cx.next_address()), None],
        };
        ways.extend(next.into_iter().flatten().map(|next| (next, is_full, kept.clone(), loaded.clone())));
    }
    Registers::new()
}

fn loads_whole(cx: &Lowering<'_>) -> bool {
    let is_plain = matches!(cx.inst.encoding(), Encoding::Ds | Encoding::Global) && cx.inst.is(Class::Load);
    is_plain && ops::plain_access(cx) == Some(true)
}
