//! Branches, calls, the end of a wave, and the instructions that only matter for timing.

use wavetank_isa::{Generation, Inst, Modifier, Role};

use super::alu::Destination;
use crate::Kind;
use crate::finding::Stop;
use crate::lower::{Lowering, Scalar};
use crate::machine::{Mode, Sreg, Status, Wave};
use crate::ops::vector::Lane;
use crate::ops::{Lowered, Op};

pub(super) fn lower(cx: &Lowering<'_>) -> Option<Lowered> {
    let immediate = cx.field(Modifier::Imm);
    let label = label(cx);
    let transfer = match cx.name {
        "s_branch" => Ok(branch(label, |_| true)),
        "s_cbranch_scc0" => Ok(branch(label, |wave| !wave.scc())),
        "s_cbranch_scc1" => Ok(branch(label, Wave::scc)),
        "s_cbranch_vccz" => Ok(branch(label, |wave| wave.mask(Sreg::VCC) == 0)),
        "s_cbranch_vccnz" => Ok(branch(label, |wave| wave.mask(Sreg::VCC) != 0)),
        "s_cbranch_execz" => Ok(branch(label, |wave| wave.exec() == 0)),
        "s_cbranch_execnz" => Ok(branch(label, |wave| wave.exec() != 0)),
        "s_set_pc_i64" | "s_swap_pc_i64" => cx.scalar(Role::Src0).and_then(|address| jump(cx, 0, address)),
        "s_add_pc_i64" => cx.scalar(Role::Src0).and_then(|offset| jump(cx, cx.next_address(), offset)),
        "s_call_i64" => jump(cx, label, Scalar::constant(0)),
        "s_cbranch_i_fork" => fork(cx, Scalar::constant(label)),
        "s_cbranch_g_fork" => cx.scalar(Role::Src1).and_then(|address| fork(cx, address)),
        "s_cbranch_join" => join(cx),
        "s_subvector_loop_begin" => subvector_loop(cx, label, begin_subvector_loop),
        "s_subvector_loop_end" => subvector_loop(cx, label, end_subvector_loop),
        "s_endpgm" | "s_endpgm_saved" | "s_endpgm_ordered_ps_done" => Ok(end()),
        "s_setkill" if immediate & 1 != 0 => Ok(end()),
        _ if sleeps(cx.inst) => Ok(Op::wave(|wave| wave.status = Status::Sleeping)),
        "s_trap" => Ok(Op::stop(trap(immediate))),
        "s_sethalt" if immediate & 1 != 0 => Ok(Op::stop(Stop::new(Kind::Trap, "the wave halted itself"))),
        "s_sendmsghalt" => Ok(Op::stop(Stop::new(Kind::Trap, "the wave sent a message and halted"))),
        "s_code_end" => Err(Stop::illegal("the wave ran past the end of its code")),
        "s_rfe_i64" | "s_rfe_restore_b64" => Err(Stop::illegal("only a trap handler may return from an exception")),
        _ => return in_line(cx),
    };
    Some(transfer.map(|op| cx.last(op)))
}

pub(crate) fn sleeps(inst: &Inst) -> bool {
    matches!(inst.operation(), "s_sleep" | "s_sleep_var" | "s_monitor_sleep")
}

pub(super) fn label(cx: &Lowering<'_>) -> u64 {
    cx.next_address().wrapping_add_signed(4 * i64::from(cx.field(Modifier::Imm) as i16))
}

/// Instructions after which the wave always goes on to the next.
fn in_line(cx: &Lowering<'_>) -> Option<Lowered> {
    const NO_EFFECT: &[&str] = &[
        "s_nop",
        "s_delay_alu",
        "s_clause",
        "s_version",
        "s_setprio",
        "s_setprio_inc_wg",
        "s_wakeup",
        "s_wakeup_barrier",
        "s_icache_inv",
        "s_incperflevel",
        "s_decperflevel",
        "s_ttracedata",
        "s_ttracedata_imm",
        "s_inst_prefetch",
        "s_set_inst_prefetch_distance",
        // With a zero, which clears the bit.
        "s_sethalt",
        "s_setkill",
    ];
    Some(match cx.name {
        // Every access completes at once, and no debugger sets the conditions of `s_cbranch_cdbg`.
        name if name.starts_with("s_wait") || name.starts_with("s_cbranch_cdbg") || NO_EFFECT.contains(&name) => {
            Ok(Op::Nothing)
        }
        "s_get_pc_i64" => {
            let next = cx.next_address().to_dwords();
            Destination::of(cx).map(|destination| Op::wave(move |wave| destination.write(wave, next)))
        }
        "s_sendmsg" => send_message(cx),
        _ => return None,
    })
}

fn branch(label: u64, taken: impl Fn(&Wave) -> bool + Send + Sync + 'static) -> Op {
    Op::wave(move |wave| {
        if taken(wave) {
            wave.pc = label;
        }
    })
}

/// Goes to `base + offset`, and leaves the return address in the destination, if there is one.
fn jump(cx: &Lowering<'_>, base: u64, offset: Scalar) -> Lowered {
    let link = cx.has(Role::Dst).then(|| Destination::of(cx)).transpose()?;
    Ok(Op::wave(move |wave| {
        let back = wave.pc;
        wave.pc = base.wrapping_add(offset.read(wave)) & !3;
        link.inspect(|link| link.write(wave, back.to_dwords()));
    }))
}

fn end() -> Op {
    Op::machine(|machine| {
        machine.wave.status = Status::Ended;
        machine.cluster.retire(machine.wave);
        Ok(())
    })
}

fn trap(immediate: u32) -> Stop {
    // The HSA trap handler's numbers.
    let cause = match immediate & 0xff {
        2 => ", as `llvm.trap` and a failed assertion do",
        3 => ", as `llvm.debugtrap` does",
        _ => "",
    };
    Stop::new(Kind::Trap, format!("the wave raised trap {}{cause}", immediate & 0xff))
}

fn send_message(cx: &Lowering<'_>) -> Lowered {
    const INTERRUPT: u32 = 1;
    const DEALLOC_VGPRS: u32 = 3;
    let is_recent = cx.target.generation() >= Generation::Gfx11;
    Ok(match cx.field(Modifier::Imm) & if is_recent { 0xff } else { 0xf } {
        // It wakes the host, which has nothing to do here.
        INTERRUPT => Op::Nothing,
        DEALLOC_VGPRS if is_recent => Op::Nothing,
        message => cx.unsupported_operand(format_args!("message {message} of s_sendmsg")),
    })
}

/// The entry of the branch stack at a depth: a mask, then an address.
fn stack_entry(depth: u32) -> Sreg {
    Sreg(0) + 4 * (depth & 7)
}

/// Runs the side with fewer lanes first, and pushes the other.
fn fork(cx: &Lowering<'_>, address: Scalar) -> Lowered {
    let condition = cx.scalar(if cx.has(Role::Src0) { Role::Src0 } else { Role::Dst })?;
    Ok(Op::wave(move |wave| {
        let (condition, exec) = (condition.read(wave), wave.exec());
        let (passing, failing) = ((exec & condition, address.read(wave) & !3), (exec & !condition, wave.pc));
        if failing.0 == 0 {
            wave.pc = passing.1;
        } else if passing.0 != 0 {
            let fewer_fail = failing.0.count_ones() < passing.0.count_ones();
            let (now, later) = if fewer_fail { (failing, passing) } else { (passing, failing) };
            let depth = wave.mode.get(Mode::BRANCH_STACK);
            wave.set_pair(stack_entry(depth), later.0);
            wave.set_pair(stack_entry(depth) + 2, later.1);
            wave.mode.set(Mode::BRANCH_STACK, depth + 1);
            wave.set_pair(Sreg::EXEC, now.0);
            wave.pc = now.1;
        }
    }))
}

fn join(cx: &Lowering<'_>) -> Lowered {
    let saved_depth = cx.scalar(Role::Src0)?;
    Ok(Op::wave(move |wave| {
        let depth = wave.mode.get(Mode::BRANCH_STACK);
        if depth != saved_depth.read(wave) as u32 {
            let depth = depth.wrapping_sub(1);
            wave.mode.set(Mode::BRANCH_STACK, depth);
            wave.set_pair(Sreg::EXEC, wave.pair(stack_entry(depth)));
            wave.pc = wave.pair(stack_entry(depth) + 2) & !3;
        }
    }))
}

/// `step` gets the register that holds the idle half of EXEC, and tells whether to branch.
fn subvector_loop(cx: &Lowering<'_>, label: u64, step: fn(&mut Wave, Sreg) -> bool) -> Lowered {
    let saved = cx.scalar_destination(Role::Dst)?;
    Ok(Op::wave(move |wave| {
        if step(wave, saved) {
            wave.pc = label;
        }
    }))
}

fn begin_subvector_loop(wave: &mut Wave, saved: Sreg) -> bool {
    match (wave[Sreg::EXEC], wave[Sreg::EXEC + 1]) {
        (0, 0) => return true,
        (0, _) => wave[saved] = 0,
        (_, high) => (wave[saved], wave[Sreg::EXEC + 1]) = (high, 0),
    }
    false
}

fn end_subvector_loop(wave: &mut Wave, saved: Sreg) -> bool {
    let second_pass_is_due = wave[Sreg::EXEC + 1] == 0 && wave[saved] != 0;
    if second_pass_is_due {
        (wave[Sreg::EXEC + 1], wave[saved], wave[Sreg::EXEC]) = (wave[saved], wave[Sreg::EXEC], 0);
    } else if wave[Sreg::EXEC + 1] != 0 {
        wave[Sreg::EXEC] = wave[saved];
    }
    second_pass_is_due
}
