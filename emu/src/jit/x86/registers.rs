//! Gives values host registers in one pass. When none is free, the value that is needed last makes room, and since
//! most values are in their homes too, that seldom costs a store.

use iced_x86::{Code as X, Register};

use super::encoder::{Encoder, Operand};
use super::{FRAME, ROWS, SCALARS};
use crate::jit::frame::SPILLS;
use crate::jit::ir::{Class, Home, Id, Listing, Unit};

/// Where a value is, besides any register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Backing {
    None,
    Scalar(u64),
    /// Its offset among the constants.
    Pool(i32),
    Home(Home),
    Spill(usize),
    /// Guest memory, at a register and an offset. It holds only for the next node, which must take no general register.
    Guest(Register, i32),
}

/// The number of a register that no value is ever given, by class.
pub(super) fn scratch(class: Class) -> u8 {
    if class == Class::Vector { 15 } else { 0 }
}

pub(super) struct Registers<'a> {
    pub out: Encoder,
    pub listing: &'a Listing,
    /// For each value, the times at which it is still to be used, last first.
    uses: Vec<Vec<u32>>,
    number: Vec<Option<u8>>,
    backing: Vec<Backing>,
    /// By class and number.
    holders: [[Option<Id>; 32]; 3],
    /// By class, the registers of the present node.
    locked: [u32; 3],
    in_homes: Vec<Id>,
    free_spills: Vec<usize>,
    pub is_out_of_spills: bool,
}

impl<'a> Registers<'a> {
    pub fn new(out: Encoder, listing: &'a Listing, uses: Vec<Vec<u32>>) -> Self {
        let (number, backing) = (vec![None; uses.len()], vec![Backing::None; uses.len()]);
        let (holders, locked, in_homes, free_spills) = ([[None; 32]; 3], [0; 3], vec![], (0..SPILLS).rev().collect());
        Self { out, listing, uses, number, backing, holders, locked, in_homes, free_spills, is_out_of_spills: false }
    }

    pub fn class(&self, id: Id) -> Class {
        self.listing.nodes[id as usize].class
    }

    /// The encoding for the host's vector unit.
    pub fn pick(&self, [avx2, avx512]: [X; 2]) -> X {
        if self.listing.unit == Unit::Avx512 { avx512 } else { avx2 }
    }

    pub fn name(&self, class: Class, number: u8) -> Register {
        let first = match (class, self.listing.unit) {
            (Class::Scalar, _) => Register::RAX,
            (Class::Mask, _) => Register::K0,
            (Class::Vector, Unit::Avx2) => Register::YMM0,
            (Class::Vector, Unit::Avx512) => Register::ZMM0,
        };
        first + u32::from(number)
    }

    fn usable(&self, class: Class) -> u32 {
        let all = match (class, self.listing.unit) {
            // Not RBX, RSP, RBP, R13 and R14.
            (Class::Scalar, _) => 0b1001_1111_1100_0111,
            (Class::Mask, _) => 0xff,
            (Class::Vector, Unit::Avx2) => 0xffff,
            (Class::Vector, Unit::Avx512) => u32::MAX,
        };
        all & !(1 << scratch(class))
    }

    pub fn number(&self, id: Id) -> Option<u8> {
        self.number[id as usize]
    }

    pub fn backing(&self, id: Id) -> Backing {
        self.backing[id as usize]
    }

    pub fn back(&mut self, id: Id, backing: Backing) {
        self.backing[id as usize] = backing;
        if let Backing::Home(_) = backing {
            self.in_homes.push(id);
        }
    }

    pub fn is_live(&self, id: Id) -> bool {
        !self.uses[id as usize].is_empty()
    }

    pub fn is_used_only_at(&self, id: Id, time: u32) -> bool {
        self.uses[id as usize] == [time]
    }

    /// Notes that a node has used its operands. They keep their registers until `finish`.
    pub fn begin(&mut self, node: Id) {
        for input in self.listing.nodes[node as usize].inputs() {
            self.uses[input as usize].pop();
            if let Some(number) = self.number(input) {
                self.locked[self.class(input) as usize] |= 1 << number;
            }
        }
    }

    pub fn finish(&mut self, node: Id) {
        for id in self.listing.nodes[node as usize].inputs().chain([node]) {
            if !self.is_live(id) {
                self.vacate(id);
                if let Backing::Spill(slot) = std::mem::replace(&mut self.backing[id as usize], Backing::None) {
                    self.free_spills.push(slot);
                }
            }
        }
        self.unlock();
    }

    pub fn unlock(&mut self) {
        self.locked = [0; 3];
    }

    fn vacate(&mut self, id: Id) -> Option<u8> {
        let number = self.number[id as usize].take()?;
        self.holders[self.class(id) as usize][usize::from(number)] = None;
        Some(number)
    }

    fn occupy(&mut self, id: Id, number: u8) -> Register {
        let class = self.class(id);
        (self.number[id as usize], self.holders[class as usize][usize::from(number)]) = (Some(number), Some(id));
        self.locked[class as usize] |= 1 << number;
        self.name(class, number)
    }

    fn candidates(&self, class: Class) -> impl Iterator<Item = u8> + use<> {
        crate::machine::lanes_of((self.usable(class) & !self.locked[class as usize]).into()).map(|number| number as u8)
    }

    fn free(&self, class: Class) -> Option<u8> {
        self.candidates(class).find(|&number| self.holders[class as usize][usize::from(number)].is_none())
    }

    fn make_room(&mut self, class: Class) -> u8 {
        if let Some(number) = self.free(class) {
            return number;
        }
        let holders = self.candidates(class).filter_map(|number| self.holders[class as usize][usize::from(number)]);
        let victim = holders.max_by_key(|&id| self.uses[id as usize].last().copied()).expect("a node locks few");
        let number = self.vacate(victim).expect("it holds one");
        if self.backing(victim) == Backing::None {
            let slot = self.free_spills.pop();
            self.is_out_of_spills |= slot.is_none();
            self.back(victim, Backing::Spill(slot.unwrap_or(0)));
            let code = match class {
                Class::Scalar => X::Mov_rm64_r64,
                Class::Mask => X::VEX_Kmovw_m16_kr,
                Class::Vector => self.pick(super::vector::STORE),
            };
            self.out.emit(code, &[self.memory(victim).expect("it has a slot"), self.operand(class, number)]);
        }
        number
    }

    pub fn operand(&self, class: Class, number: u8) -> Operand {
        Operand::Register(self.name(class, number))
    }

    pub fn memory(&self, id: Id) -> Option<Operand> {
        match self.backing(id) {
            Backing::None | Backing::Scalar(_) => None,
            Backing::Pool(offset) => Some(Operand::Memory(Register::RIP, offset)),
            Backing::Home(home) => Some(address(home)),
            Backing::Guest(base, offset) => Some(Operand::Memory(base, offset)),
            Backing::Spill(slot) => Some(Operand::Memory(FRAME, 64 * slot as i32)),
        }
    }

    pub fn copy(&mut self, class: Class, to: u8, from: u8) {
        let code = match class {
            Class::Scalar => X::Mov_r64_rm64,
            Class::Mask => X::VEX_Kmovw_kr_km16,
            Class::Vector => self.pick(super::vector::LOAD),
        };
        self.out.emit(code, &[self.operand(class, to), self.operand(class, from)]);
    }

    /// Puts a value in a register, and keeps no note of it. The flags stay as they are.
    pub fn fetch(&mut self, id: Id, number: u8) {
        let class = self.class(id);
        if let Some(from) = self.number(id) {
            return self.copy(class, number, from);
        }
        let (whole, dword) = (self.operand(class, number), Operand::Register(Register::EAX + u32::from(number % 16)));
        match (self.backing(id), self.memory(id), class) {
            (Backing::Scalar(value), ..) => match u32::try_from(value) {
                Ok(value) => self.out.emit(X::Mov_r32_imm32, &[dword, Operand::Dword(value)]),
                Err(_) => self.out.emit(X::Mov_r64_imm64, &[whole, Operand::Qword(value)]),
            },
            (Backing::Home(Home::Dword(_)), Some(from), _) => self.out.emit(X::Mov_r32_rm32, &[dword, from]),
            (_, Some(from), Class::Scalar) => self.out.emit(X::Mov_r64_rm64, &[whole, from]),
            (_, Some(from), Class::Mask) => self.out.emit(X::VEX_Kmovw_kr_km16, &[whole, from]),
            (_, Some(from), Class::Vector) => self.out.emit(self.pick(super::vector::LOAD), &[whole, from]),
            (_, None, _) => unreachable!("a live value is somewhere"),
        }
    }

    /// An operand in a register.
    pub fn input(&mut self, id: Id) -> Register {
        let number = self.number(id).unwrap_or_else(|| {
            let number = self.make_room(self.class(id));
            self.fetch(id, number);
            number
        });
        self.occupy(id, number)
    }

    /// A vector operand, which stays in memory unless it is worth a register.
    pub fn input_or_memory(&mut self, id: Id) -> Operand {
        let stays = self.number(id).is_none() && (!self.is_live(id) || self.free(Class::Vector).is_none());
        self.memory(id).filter(|_| stays).unwrap_or_else(|| Operand::Register(self.input(id)))
    }

    /// A register for a node's result, which may be that of an operand that is not needed again.
    pub fn output(&mut self, node: Id) -> Register {
        let class = self.class(node);
        let mut inputs = self.listing.nodes[node as usize].inputs();
        let dying = inputs.find(|&id| self.class(id) == class && !self.is_live(id) && self.number(id).is_some());
        let number = dying.and_then(|id| self.vacate(id)).unwrap_or_else(|| self.make_room(class));
        self.occupy(node, number)
    }

    /// The same, for an instruction that overwrites its first operand. It starts with that one's value.
    pub fn output_from(&mut self, node: Id, first: Id) -> Register {
        let number = if self.is_live(first) { None } else { self.vacate(first) };
        let number = number.unwrap_or_else(|| {
            let number = self.make_room(self.class(node));
            self.fetch(first, number);
            number
        });
        self.occupy(node, number)
    }

    /// Rescues the values whose only copy is in a home that is about to be written.
    pub fn clear_home(&mut self, home: Home) {
        let mut in_homes = std::mem::take(&mut self.in_homes);
        in_homes.retain(|&id| {
            let Backing::Home(own) = self.backing(id) else { return false };
            let overlaps = own.overlaps(home);
            if overlaps && self.is_live(id) {
                self.input(id);
            }
            if overlaps {
                self.backing[id as usize] = Backing::None;
            }
            !overlaps
        });
        self.in_homes = in_homes;
    }

    /// Brings values to the registers that the top of a loop expects them in. Nothing may follow but the jump.
    pub fn shuffle(&mut self, wanted: &[(Id, u8)]) {
        let mut moves: Vec<_> = (wanted.iter())
            .filter_map(|&(id, to)| self.number(id).filter(|&from| from != to).map(|from| (self.class(id), to, from)))
            .collect();
        while let Some(&(class, to, _)) = moves.first() {
            let is_source = |class, number| moves.iter().any(|&(other, _, from)| (other, from) == (class, number));
            if let Some(ready) = moves.iter().position(|&(class, to, _)| !is_source(class, to)) {
                let (class, to, from) = moves.swap_remove(ready);
                self.copy(class, to, from);
            } else {
                self.copy(class, scratch(class), to);
                let readers = moves.iter_mut().filter(|(other, _, from)| (*other, *from) == (class, to));
                readers.for_each(|(_, _, from)| *from = scratch(class));
            }
        }
        for &(id, to) in wanted {
            if self.number(id).is_none() {
                self.fetch(id, to);
            }
        }
    }
}

pub(super) fn address(home: Home) -> Operand {
    match home {
        Home::Dword(register) | Home::Pair(register) => Operand::Memory(SCALARS, 4 * i32::from(register.0)),
        Home::Part(offset) => Operand::Memory(ROWS, offset as i32),
        Home::Frame(offset) => Operand::Memory(FRAME, offset as i32),
    }
}
