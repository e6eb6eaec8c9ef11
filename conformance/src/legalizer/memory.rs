//! Cases of pointers, loads, stores, atomics and the stack.

use super::Cases;
use super::text::{Ty, p, s, v};

const SPACES: [u32; 5] = [0, 1, 3, 4, 5];
const STORED: [Ty; 19] = [
    s(1),
    s(8),
    s(16),
    s(24),
    s(32),
    s(48),
    s(64),
    s(96),
    s(128),
    s(256),
    v(3, 8),
    v(4, 8),
    v(3, 16),
    v(4, 16),
    v(3, 32),
    v(5, 32),
    v(2, 64),
    p(1),
    p(3),
];

fn place(kind: &str, ty: Ty, alignment: u32, space: u32) -> String {
    format!("({kind} ({ty}), align {alignment}, addrspace {space})")
}

impl Cases {
    pub(super) fn pointers(&mut self) {
        let pointers = || [0, 1, 2, 3, 4, 5, 6].map(p).into_iter().chain([p(1).times(2), p(3).times(2)]);
        self.cross("PTR_ADD PTRMASK", pointers(), |body, opcode, ty| {
            let (pointer, number) = (body.input(ty), body.input(ty.of(ty.width)));
            body.result(ty, format!("{opcode} {pointer}, {number}"));
        });
        let pairs = || pointers().flat_map(|pointer| [16, 32, 64, 128].map(|width| (pointer, pointer.of(width))));
        self.convert("INTTOPTR", pairs(), "");
        self.convert("PTRTOINT", pairs().map(|(pointer, number)| (number, pointer)), "");
        let casts = [(0, 1), (0, 3), (0, 4), (0, 5), (1, 4), (4, 6), (0, 6)]
            .into_iter()
            .flat_map(|(a, b)| [(p(a), p(b)), (p(b), p(a))]);
        // There a flat pointer to scratch has no value that a program could know.
        let hides_scratch = self.hides_scratch;
        let is_known = move |(to, from): &(Ty, Ty)| !hides_scratch || ![*to, *from].contains(&p(5));
        self.convert(
            "ADDRSPACE_CAST",
            casts.filter(is_known).chain([(p(0).times(2), p(3).times(2)), (p(3).times(2), p(0).times(2))]),
            "",
        );
        self.add("ADDRSPACE_CAST", p(0), "through_p5", &|body, opcode| {
            let (pointer, value) = (body.input(p(5)), body.input(s(32)));
            let flat = body.def(p(0), format!("{opcode} {pointer}"));
            body.line(format!("G_STORE {value}, {flat} :: {}", place("store", s(32), 4, 0)));
            body.result(p(5), format!("{opcode} {flat}"));
        });
    }

    pub(super) fn accesses(&mut self) {
        for (space, ty) in SPACES.into_iter().flat_map(|space| STORED.map(|ty| (space, ty))) {
            let natural = ty.bits().div_ceil(8).next_power_of_two();
            for alignment in [1, natural].into_iter().take(1 + usize::from(natural > 1)) {
                let detail = format!("p{space}.align{alignment}");
                self.add("LOAD", ty, &detail, &|body, opcode| {
                    let pointer = body.input(p(space));
                    body.result(ty, format!("{opcode} {pointer} :: {}", place("load", ty, alignment, space)));
                });
                if space != 4 {
                    self.add("STORE", ty, &detail, &|body, opcode| {
                        let (pointer, value) = (body.input(p(space)), body.input(ty));
                        body.line(format!("{opcode} {value}, {pointer} :: {}", place("store", ty, alignment, space)));
                    });
                }
            }
        }
        let extensions = [(s(16), s(8)), (s(32), s(8)), (s(32), s(16)), (s(32), s(24)), (s(64), s(16)), (s(64), s(32))];
        for name in ["ZEXTLOAD", "SEXTLOAD"] {
            for (space, (ty, stored)) in SPACES.into_iter().flat_map(|space| extensions.map(|pair| (space, pair))) {
                self.add(name, ty, &format!("from_{stored}.p{space}"), &|body, opcode| {
                    let pointer = body.input(p(space));
                    body.result(ty, format!("{opcode} {pointer} :: {}", place("load", stored, 2, space)));
                });
            }
        }
        for name in ["MEMCPY", "MEMCPY_INLINE", "MEMMOVE", "MEMSET"] {
            for (space, bytes, alignment) in [0, 1, 3, 5]
                .into_iter()
                .flat_map(|space| [(1, 1), (7, 1), (13, 4), (32, 16), (70, 8)].map(|size| (space, size.0, size.1)))
            {
                self.add(name, p(space), &format!("{bytes}_bytes"), &|body, opcode| {
                    let (to, from) = (body.input(p(space)), body.input(if name == "MEMSET" { s(8) } else { p(1) }));
                    let (size, tail) =
                        (body.constant(s(p(space).width), bytes), if name == "MEMCPY_INLINE" { "" } else { ", 0" });
                    let load = if name == "MEMSET" {
                        String::new()
                    } else {
                        format!(", {}", place("load", s(8), alignment, 1))
                    };
                    body.line(format!(
                        "{opcode} {to}, {from}, {size}{tail} :: {}{load}",
                        place("store", s(8), alignment, space)
                    ));
                });
            }
        }
    }

    pub(super) fn atomics(&mut self) {
        let integer =
            "XCHG ADD SUB AND NAND OR XOR MIN MAX UMIN UMAX UINC_WRAP UDEC_WRAP USUB_COND USUB_SAT FADD FSUB FMIN FMAX";
        let names = integer
            .split(' ')
            .map(|name| format!("ATOMICRMW_{name}"))
            .chain(["ATOMIC_CMPXCHG", "ATOMIC_CMPXCHG_WITH_SUCCESS"].map(str::to_owned));
        for name in names {
            let types = [s(32), s(64)].into_iter().chain((name == "ATOMICRMW_FADD").then_some(v(2, 16)));
            for (ty, space) in types.flat_map(|ty| [0, 1, 3].map(|space| (ty, space))) {
                self.add(&name, ty, &format!("p{space}"), &|body, opcode| {
                    let (pointer, value) = (body.input(p(space)), body.input(ty));
                    let is_swap = opcode.contains("CMPXCHG");
                    let (new, order) = if is_swap {
                        (format!(", {}", body.input(ty)), "monotonic monotonic")
                    } else {
                        (String::new(), "monotonic")
                    };
                    let results = &[ty, s(1)][..1 + usize::from(opcode.ends_with("SUCCESS"))];
                    body.results(
                        results,
                        format!(
                            "{opcode} {pointer}, {value}{new} :: {}",
                            place(&format!("load store {order}"), ty, ty.bits() / 8, space)
                        ),
                    );
                });
            }
        }
        self.add("FENCE", s(32), "", &|body, opcode| {
            let (pointer, value) = (body.input(p(1)), body.input(s(32)));
            body.line(format!("G_STORE {value}, {pointer} :: {}", place("store", s(32), 4, 1)));
            // Sequentially consistent, at the scope of the system.
            body.line(format!("{opcode} 7, 1"));
            body.result(s(32), format!("G_LOAD {pointer} :: {}", place("load", s(32), 4, 1)));
        });
    }

    /// Each fills two objects, and reads an element of each back.
    pub(super) fn stack(&mut self) {
        self.cross("FRAME_INDEX DYN_STACKALLOC STACKSAVE STACKRESTORE", [s(8), s(32), s(64)], |body, opcode, ty| {
            let bytes = ty.width / 8;
            let saved = opcode.starts_with("G_STACK").then(|| body.def(p(5), "G_STACKSAVE"));
            body.header = match opcode {
                "G_FRAME_INDEX" => "stack: [{ id: 0, size: 32, alignment: 8 }, { id: 1, size: 32, alignment: 64 }]\n",
                _ => "stack: [{ id: 0, type: variable-sized, alignment: 1 }]\n",
            };
            let objects = [0, 1].map(|id| {
                let operation = if opcode == "G_FRAME_INDEX" {
                    format!("{opcode} %stack.{id}")
                } else {
                    let (least, more, unit) =
                        (body.constant(s(32), 32), body.input_below(s(32), Some(8)), body.constant(s(32), 4));
                    let more = body.def(s(32), format!("G_SHL {more}, {unit}"));
                    format!("G_DYN_STACKALLOC {}, {}", body.def(s(32), format!("G_ADD {least}, {more}")), [1, 64][id])
                };
                let (object, index, size) =
                    (body.def(p(5), operation), body.input_below(s(32), Some(4)), body.constant(s(32), bytes));
                let offset = body.def(s(32), format!("G_MUL {index}, {size}"));
                let (element, value) = (body.def(p(5), format!("G_PTR_ADD {object}, {offset}")), body.input(ty));
                body.line(format!("G_STORE {value}, {element} :: {}", place("volatile store", ty, bytes, 5)));
                element
            });
            let values = objects
                .map(|element| body.def(ty, format!("G_LOAD {element} :: {}", place("volatile load", ty, bytes, 5))));
            saved.into_iter().for_each(|saved| body.line(format!("G_STACKRESTORE {saved}")));
            values.into_iter().for_each(|value| body.output(value));
        });
    }
}
