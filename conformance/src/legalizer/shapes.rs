//! Cases that build vectors and scalars and take them apart, and of control flow.

use super::Cases;
use super::arithmetic::{VECTORS, integers};
use super::text::{Ty, list, p, s, v};

fn vectors() -> impl Iterator<Item = Ty> + Clone {
    VECTORS.into_iter().chain([
        v(4, 1),
        v(8, 8),
        v(8, 16),
        v(5, 32),
        v(8, 32),
        v(16, 32),
        v(3, 64),
        v(2, 128),
        p(1).times(2),
        p(3).times(3),
    ])
}

impl Cases {
    pub(super) fn vector_operations(&mut self) {
        self.cross("BUILD_VECTOR", vectors(), |body, _, ty| {
            let (vector, index) = (body.input(ty), body.input_below(s(32), Some(ty.lanes)));
            body.result(ty.times(1), format!("G_EXTRACT_VECTOR_ELT {vector}, {index}"));
            body.output(vector);
        });
        self.cross("BUILD_VECTOR_TRUNC", vectors().filter(|ty| ty.width < 32), |body, opcode, ty| {
            let elements: Vec<_> = (0..ty.lanes).map(|_| body.input(s(32))).collect();
            body.result(ty, format!("{opcode} {}", list(&elements)));
        });
        self.cross("EXTRACT_VECTOR_ELT INSERT_VECTOR_ELT", vectors(), |body, opcode, ty| {
            let (vector, element) = (body.input(ty), body.input(ty.times(1)));
            for index in [body.input_below(s(32), Some(ty.lanes)), body.constant(s(32), ty.lanes - 1)] {
                match opcode {
                    "G_INSERT_VECTOR_ELT" => body.result(ty, format!("{opcode} {vector}, {element}, {index}")),
                    _ => body.result(ty.times(1), format!("{opcode} {vector}, {index}")),
                }
            }
        });
        self.cross("SHUFFLE_VECTOR", vectors(), |body, opcode, ty| {
            let (first, second) = (body.input(ty), body.input(ty));
            for lanes in [2, ty.lanes, ty.lanes + 1] {
                let pick = |lane: u32| {
                    if lane == 2 { "undef".to_owned() } else { ((5 * lane + lanes) % (2 * ty.lanes)).to_string() }
                };
                body.result(
                    ty.times(lanes),
                    format!(
                        "{opcode} {first}, {second}, shufflemask({})",
                        (0..lanes).map(pick).collect::<Vec<_>>().join(", ")
                    ),
                );
            }
        });
        self.cross("CONCAT_VECTORS", vectors().filter(|ty| ty.lanes <= 8), |body, opcode, ty| {
            let parts = [(); 2].map(|()| body.input(ty));
            body.result(ty.times(2 * ty.lanes), format!("{opcode} {}", list(&parts)));
        });
        self.cross("IMPLICIT_DEF", vectors(), |body, opcode, ty| {
            let (vector, element, index) = (body.def(ty, opcode), body.input(ty.times(1)), body.constant(s(32), 1));
            body.result(ty, format!("G_INSERT_VECTOR_ELT {vector}, {element}, {index}"));
        });
    }

    pub(super) fn pieces(&mut self) {
        let splits = [1, 4, 8, 11, 16, 24, 32, 64, 128]
            .into_iter()
            .flat_map(|width| [2, 3, 4, 8].map(|count| (s(width), count)));
        for (part, count) in splits.filter(|(part, count)| part.width * count <= 256) {
            let (whole, detail) = (s(part.width * count), format!("of_{part}"));
            self.add("MERGE_VALUES", whole, &detail, &|body, opcode| {
                let parts: Vec<_> = (0..count).map(|_| body.input(part)).collect();
                body.result(whole, format!("{opcode} {}", list(&parts)));
            });
            self.add("UNMERGE_VALUES", whole, &detail, &|body, opcode| {
                let value = body.input(whole);
                body.results(&vec![part; count as usize], format!("{opcode} {value}"));
            });
        }
        for whole in [s(16), s(32), s(48), s(64), s(96), s(128), v(2, 16), v(3, 16), v(4, 16), v(3, 32), v(2, 64)] {
            let fields =
                [(s(1), 5), (s(8), 8), (s(16), 16), (s(16), 24), (s(32), 0), (s(32), 16), (s(32), 32), (s(64), 32)];
            for (part, offset) in fields
                .into_iter()
                .filter(|(part, offset)| part.width + offset <= whole.bits() && part.width < whole.bits())
            {
                let detail = format!("{part}_at_{offset}");
                self.add("EXTRACT", whole, &detail, &|body, opcode| {
                    let value = body.input(whole);
                    body.result(part, format!("{opcode} {value}, {offset}"));
                });
                self.add("INSERT", whole, &detail, &|body, opcode| {
                    let (value, field) = (body.input(whole), body.input(part));
                    body.result(whole, format!("{opcode} {value}, {field}, {offset}"));
                });
            }
        }
    }

    /// A divergent branch has the intrinsics that the structurizer puts around it.
    pub(super) fn control_flow(&mut self) {
        let (mask, types) = (s(self.lanes), integers().chain([0, 1, 3, 5].map(p)));
        let cases = types.map(|ty| ("PHI", ty)).chain([("BRCOND", s(1))]);
        for (name, ty) in cases {
            self.add(name, ty, "", &|body, _| {
                let ty = if name == "PHI" { ty } else { s(32) };
                let [a, b, first, second] = [s(32), s(32), ty, ty].map(|ty| body.input(ty));
                let mut condition = vec![body.def(s(1), format!("G_ICMP intpred(ult), {a}, {b}"))];
                if !body.is_uniform {
                    condition = body.defs(
                        &[s(1), mask],
                        format!("G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.amdgcn.if), {}", condition[0]),
                    );
                }
                body.line(format!("G_BRCOND {}, %bb.1", condition[0]));
                body.line("G_BR %bb.2");
                body.block(1);
                body.line("G_BR %bb.2");
                body.block(2);
                let value = body.def(ty, format!("G_PHI {first}, %bb.0, {second}, %bb.1"));
                condition.get(1).into_iter().for_each(|mask| {
                    body.line(format!("G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.amdgcn.end.cf), {mask}"))
                });
                body.output(value);
            });
        }
    }
}
