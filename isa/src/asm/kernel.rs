//! The directives between `.amdhsa_kernel` and `.end_amdhsa_kernel`, with LLVM's defaults and checks.

use crate::expr::extra_sgprs;
use crate::object::descriptor::fields::*;
use crate::object::descriptor::{Field, has_unified_file};
use crate::object::{KernelDescriptor, UserSgpr};
use crate::{Family, Generation, Setting, Target, WaveSize};

use self::Meaning::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Meaning {
    /// The value is the field's. The number is its default.
    Bits(Field, u32),
    UserSgprCount,
    NextFreeVgpr,
    NextFreeSgpr,
    AccumOffset,
    NamedBarriers,
    ReserveVcc,
    ReserveFlatScratch,
    ReserveXnackMask,
}

pub(crate) struct Directive {
    /// What follows `.amdhsa_`.
    pub name: &'static str,
    pub meaning: Meaning,
    pub exists_on: fn(Target) -> bool,
}

fn all(_: Target) -> bool {
    true
}

fn since<const GENERATION: u8>(target: Target) -> bool {
    target.generation() as u8 + 6 >= GENERATION
}

fn before_gfx12(target: Target) -> bool {
    !since::<12>(target)
}

fn gfx1250(target: Target) -> bool {
    target.family() == Family::Gfx1250
}

/// Whether hardware sets flat scratch up.
fn architected(target: Target) -> bool {
    since::<11>(target) || matches!(target.family(), Family::Gfx942 | Family::Gfx950)
}

fn not_architected(target: Target) -> bool {
    !architected(target)
}

fn preloads(target: Target) -> bool {
    has_unified_file(target) || gfx1250(target)
}

const fn row(name: &'static str, meaning: Meaning, exists_on: fn(Target) -> bool) -> Directive {
    Directive { name, meaning, exists_on }
}

const fn user(sgpr: UserSgpr) -> Meaning {
    Bits(USER_SGPR.after(sgpr as u8), 0)
}

/// In the order in which LLVM prints them.
#[rustfmt::skip]
pub(crate) const DIRECTIVES: &[Directive] = &[
    row("group_segment_fixed_size", Bits(GROUP_SEGMENT_SIZE, 0), all),
    row("private_segment_fixed_size", Bits(PRIVATE_SEGMENT_SIZE, 0), all),
    row("kernarg_size", Bits(KERNARG_SIZE, 0), all),
    row("user_sgpr_count", UserSgprCount, all),
    row("user_sgpr_private_segment_buffer", user(UserSgpr::PrivateSegmentBuffer), not_architected),
    row("user_sgpr_dispatch_ptr", user(UserSgpr::DispatchPointer), all),
    row("user_sgpr_queue_ptr", user(UserSgpr::QueuePointer), all),
    row("user_sgpr_kernarg_segment_ptr", user(UserSgpr::KernargPointer), all),
    row("user_sgpr_dispatch_id", user(UserSgpr::DispatchId), all),
    row("user_sgpr_flat_scratch_init", user(UserSgpr::FlatScratchInit), not_architected),
    row("user_sgpr_kernarg_preload_length", Bits(PRELOAD_LENGTH, 0), preloads),
    row("user_sgpr_kernarg_preload_offset", Bits(PRELOAD_OFFSET, 0), preloads),
    row("user_sgpr_private_segment_size", user(UserSgpr::PrivateSegmentSize), all),
    row("wavefront_size32", Bits(WAVE32, 0), since::<10>),
    row("uses_dynamic_stack", Bits(DYNAMIC_STACK, 0), all),
    row("enable_private_segment", Bits(PRIVATE_SEGMENT, 0), architected),
    row("system_sgpr_private_segment_wavefront_offset", Bits(PRIVATE_SEGMENT, 0), not_architected),
    row("system_sgpr_workgroup_id_x", Bits(WORKGROUP_ID, 1), all),
    row("system_sgpr_workgroup_id_y", Bits(WORKGROUP_ID.after(1), 0), all),
    row("system_sgpr_workgroup_id_z", Bits(WORKGROUP_ID.after(2), 0), all),
    row("system_sgpr_workgroup_info", Bits(WORKGROUP_INFO, 0), all),
    row("system_vgpr_workitem_id", Bits(WORKITEM_ID, 0), all),
    row("next_free_vgpr", NextFreeVgpr, all),
    row("next_free_sgpr", NextFreeSgpr, all),
    row("accum_offset", AccumOffset, has_unified_file),
    row("named_barrier_count", NamedBarriers, gfx1250),
    row("reserve_vcc", ReserveVcc, all),
    row("reserve_flat_scratch", ReserveFlatScratch, |target| since::<7>(target) && !architected(target)),
    row("reserve_xnack_mask", ReserveXnackMask, since::<8>),
    row("float_round_mode_32", Bits(ROUND_MODE_32, 0), all),
    row("float_round_mode_16_64", Bits(ROUND_MODE_16_64, 0), all),
    row("float_denorm_mode_32", Bits(DENORM_MODE_32, 0), all),
    row("float_denorm_mode_16_64", Bits(DENORM_MODE_16_64, 3), all),
    row("dx10_clamp", Bits(DX10_CLAMP, 1), before_gfx12),
    row("ieee_mode", Bits(IEEE_MODE, 1), before_gfx12),
    row("fp16_overflow", Bits(FP16_OVERFLOW, 0), since::<9>),
    row("tg_split", Bits(TG_SPLIT, 0), has_unified_file),
    row("workgroup_processor_mode", Bits(WGP_MODE, 1), |target| since::<10>(target) && !gfx1250(target)),
    row("memory_ordered", Bits(MEMORY_ORDERED, 1), since::<10>),
    row("forward_progress", Bits(FORWARD_PROGRESS, 1), since::<10>),
    row("shared_vgpr_count", Bits(SHARED_VGPR_COUNT, 0), |target| since::<10>(target) && before_gfx12(target)),
    row("inst_pref_size", Bits(INST_PREF_SIZE_GFX11, 0), |target| target.generation() == Generation::Gfx11),
    row("inst_pref_size", Bits(INST_PREF_SIZE_GFX12, 0), since::<12>),
    row("round_robin_scheduling", Bits(ROUND_ROBIN, 0), since::<12>),
    row("exception_fp_ieee_invalid_op", Bits(EXCEPTION, 0), all),
    row("exception_fp_denorm_src", Bits(EXCEPTION.after(1), 0), all),
    row("exception_fp_ieee_div_zero", Bits(EXCEPTION.after(2), 0), all),
    row("exception_fp_ieee_overflow", Bits(EXCEPTION.after(3), 0), all),
    row("exception_fp_ieee_underflow", Bits(EXCEPTION.after(4), 0), all),
    row("exception_fp_ieee_inexact", Bits(EXCEPTION.after(5), 0), all),
    row("exception_int_div_zero", Bits(EXCEPTION.after(6), 0), all),
];

pub(crate) fn directives(target: Target) -> impl Iterator<Item = &'static Directive> {
    DIRECTIVES.iter().filter(move |directive| (directive.exists_on)(target))
}

pub(crate) fn may_use_xnack(target: Target) -> bool {
    matches!(target.xnack(), Setting::Any | Setting::On)
}

/// The SGPRs that a kernel can name.
pub(crate) fn addressable_sgprs(target: Target) -> i64 {
    match target.generation() {
        _ if has_fixed_sgprs(target) => 96,
        Generation::Gfx6 | Generation::Gfx7 => 104,
        Generation::Gfx8 | Generation::Gfx9 => 102,
        _ => 106,
    }
}

/// A hardware fault makes these processors allocate the same number to every kernel.
fn has_fixed_sgprs(target: Target) -> bool {
    matches!(target.name(), "gfx802" | "gfx805")
}

/// What is wrong, and with which of the values, if with any one.
pub(crate) type Complaint = (Option<usize>, String);

/// The descriptor that `values` describe, as far as they are sound, and what is wrong with the rest.
pub(crate) fn build(target: Target, values: &[(&Directive, i64)]) -> (KernelDescriptor, Vec<Complaint>) {
    let mut builder =
        Builder { target, values, descriptor: KernelDescriptor::new(target, [0; 64]), complaints: Vec::new() };
    for directive in directives(target) {
        if let Bits(field, default) = directive.meaning {
            let default = if field == WAVE32 { u32::from(target.wave_size() == WaveSize::Wave32) } else { default };
            let value = builder.value(directive.meaning, field.max().into()).map_or(default, |value| value as u32);
            builder.descriptor.set(field, value);
        }
    }
    builder.user_sgprs();
    builder.vgprs();
    builder.sgprs();
    let barriers = builder.value(NamedBarriers, 4 * i64::from(NAMED_BARRIER_COUNT.max()));
    barriers.inspect(|&count| builder.descriptor.set(NAMED_BARRIER_COUNT, (count as u32).div_ceil(4)));
    if gfx1250(target) && builder.descriptor.get(WAVE32) == 0 {
        builder.complain(Bits(WAVE32, 0), format!("{target} has no wave64 mode"));
    }
    (builder.descriptor, builder.complaints)
}

struct Builder<'a> {
    target: Target,
    values: &'a [(&'a Directive, i64)],
    descriptor: KernelDescriptor,
    complaints: Vec<Complaint>,
}

impl Builder<'_> {
    fn index(&self, meaning: Meaning) -> Option<usize> {
        self.values.iter().position(|(directive, _)| directive.meaning == meaning)
    }

    fn complain(&mut self, about: Meaning, message: String) {
        self.complaints.push((self.index(about), message));
    }

    /// The value that was given, if it is from 0 to `max`.
    fn value(&mut self, meaning: Meaning, max: i64) -> Option<i64> {
        let (directive, value) = self.values[self.index(meaning)?];
        if !(0..=max).contains(&value) {
            self.complain(
                meaning,
                format!("`.amdhsa_{}` is 0 to {max} on {}, not {value}", directive.name, self.target),
            );
            return None;
        }
        Some(value)
    }

    fn required(&mut self, meaning: Meaning, max: i64) -> Option<i64> {
        if self.index(meaning).is_none() {
            let name = directives(self.target).find(|directive| directive.meaning == meaning)?.name;
            self.complain(meaning, format!("this kernel needs `.amdhsa_{name}`"));
        }
        self.value(meaning, max)
    }

    fn user_sgprs(&mut self) {
        let (length, field) = (self.descriptor.preload_length(), self.descriptor.user_sgpr_count_field());
        let needed = self.descriptor.user_sgprs().map(UserSgpr::dwords).sum::<u32>() + length;
        let most = if gfx1250(self.target) { 32 } else { 16 };
        let count = self.value(UserSgprCount, field.max().into()).map_or(needed, |count| count as u32);
        let (size, preloaded) = (self.descriptor.kernarg_size(), 4 * (self.descriptor.preload_offset() + length));
        if length > most || count > field.max() {
            self.complain(Bits(PRELOAD_LENGTH, 0), format!("{needed} user SGPRs are asked for, but there are {most}"));
        } else if count < needed {
            self.complain(UserSgprCount, format!("the user SGPRs that are enabled take {needed}, not {count}"));
        } else if length != 0 && size != 0 && preloaded > size {
            let message =
                format!("the preloaded arguments end at byte {preloaded}, but `.amdhsa_kernarg_size` is {size}");
            self.complain(Bits(PRELOAD_LENGTH, 0), message);
        } else {
            self.descriptor.set(field, count);
        }
    }

    fn vgprs(&mut self) {
        let granule = self.descriptor.vgpr_granule();
        let Some(count) = self.required(NextFreeVgpr, i64::from((VGPR_BLOCKS.max() + 1) * granule)) else { return };
        let count = count.max(1) as u32;
        let blocks = count.div_ceil(granule) - 1;
        self.descriptor.set(VGPR_BLOCKS, blocks);
        match self.required(AccumOffset, 256).map(|offset| offset as u32) {
            Some(offset) if offset == 0 || offset % 4 != 0 => {
                self.complain(AccumOffset, "`.amdhsa_accum_offset` is a multiple of 4, from 4 to 256".to_owned());
            }
            Some(offset) if offset > count.next_multiple_of(4) => {
                self.complain(
                    AccumOffset,
                    format!("`.amdhsa_accum_offset` is past the {count} registers of `.amdhsa_next_free_vgpr`"),
                );
            }
            Some(offset) => self.descriptor.set(ACCUM_OFFSET, offset / 4 - 1),
            None => {}
        }
        let shared = Bits(SHARED_VGPR_COUNT, 0);
        match self.index(shared).map(|_| self.descriptor.get(SHARED_VGPR_COUNT)) {
            Some(1..) if self.descriptor.wave_size() == WaveSize::Wave32 => {
                self.complain(shared, "only a wave64 kernel can have shared VGPRs".to_owned());
            }
            Some(count) if 2 * count + blocks > 63 => {
                self.complain(shared, "shared and own VGPRs come to more than 256".to_owned())
            }
            _ => {}
        }
    }

    fn sgprs(&mut self) {
        let [vcc, flat_scratch] = [ReserveVcc, ReserveFlatScratch].map(|reserve| self.value(reserve, 1) != Some(0));
        let xnack = may_use_xnack(self.target);
        if self.value(ReserveXnackMask, 1).is_some_and(|reserve| reserve != i64::from(xnack)) {
            self.complain(ReserveXnackMask, format!("the target's XNACK setting makes this {}", u8::from(xnack)));
        }
        // From gfx10 the count is not stored, and LLVM does not check it.
        if since::<10>(self.target) {
            self.required(NextFreeSgpr, u32::MAX.into());
            return;
        }
        let extra = extra_sgprs(self.target, [vcc, flat_scratch, xnack]);
        let extra_is_addressed = !since::<8>(self.target) || has_fixed_sgprs(self.target);
        let most = addressable_sgprs(self.target) - if extra_is_addressed { extra } else { 0 };
        if let Some(count) = self.required(NextFreeSgpr, most) {
            let total = if has_fixed_sgprs(self.target) { addressable_sgprs(self.target) } else { count + extra };
            self.descriptor.set(SGPR_BLOCKS, (total.max(1) as u32).div_ceil(8) - 1);
        }
    }
}
