//! Scopes, variables and expressions. A vector register opens into its lanes.

use std::ops::Range;

use serde_json::{Value as Json, json};
use wavetank_emu::stepping::{Space, WaveId};
use wavetank_isa::Reg;

use super::code::memory_reference;
use super::session::Session;
use super::wire::Request;
use crate::error::{Error, Result, fail};
use crate::expr::{Context, Expr, Printed};
use crate::format::{Format, lane_lines};
use crate::inventory::{scalar_registers, vector_registers};
use crate::value::{Content, Type, Value};

/// Of an array, where the client asks for no range.
const MAX_CHILDREN: usize = 1 << 12;
/// Of an array, in the line that stands for it.
const PREVIEW: usize = 8;

/// Where values are evaluated.
#[derive(Clone, Copy)]
pub(super) struct Spot {
    pub wave: WaveId,
    pub lane: usize,
    pub frame: usize,
}

#[derive(Clone)]
pub(super) enum Node {
    Frame(Spot),
    Locals(Spot),
    Scalars(Spot),
    Vectors(Spot),
    Memory(Spot),
    Pending(Spot),
    Value(Spot, Printed, Format),
}

struct Child {
    name: String,
    spot: Spot,
    printed: Printed,
    format: Format,
    is_inactive: bool,
}

impl<'a> Session<'_, 'a> {
    pub(super) fn handle_of(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len()
    }

    fn node(&self, request: &Request, name: &str) -> Result<Node> {
        let node = self.nodes.get(request.count(name).wrapping_sub(1));
        node.cloned().ok_or_else(|| Error(format!("That {name} is unknown, or from before the run moved.")))
    }

    fn context(&self, Spot { wave, lane, frame }: Spot) -> Context<'_, 'a> {
        Context::new(&self.console.debugger.stepper, &self.console.debugger.known, wave, lane, frame)
    }

    /// The request's frame, or else the focus.
    fn spot(&self, request: &Request) -> Result<Spot> {
        let Context { wave, lane, frame, .. } = self.console.debugger.context();
        match request.arguments["frameId"].is_null() {
            true => Ok(Spot { wave, lane, frame }),
            false => match self.node(request, "frameId")? {
                Node::Frame(spot) => Ok(Spot { lane, ..spot }),
                _ => fail("That frameId is not a frame's."),
            },
        }
    }

    /// Commands act on the frame that the editor shows.
    pub(super) fn focus_on_frame(&mut self, request: &Request) -> Result<()> {
        let Spot { wave, frame, .. } = self.spot(request)?;
        let debugger = &mut self.console.debugger;
        debugger.choose_wave(wave)?;
        debugger.focus.frame = frame.saturating_sub(debugger.focus.hidden);
        Ok(())
    }

    pub(super) fn scopes(&mut self, request: &Request) -> Result<Json> {
        let spot = self.spot(request)?;
        let scopes = [
            (format!("Locals (lane {})", spot.lane), Some("locals"), Node::Locals(spot)),
            ("Scalar registers".into(), Some("registers"), Node::Scalars(spot)),
            ("Vector registers".into(), Some("registers"), Node::Vectors(spot)),
            ("Memory".into(), None, Node::Memory(spot)),
            ("In flight".into(), None, Node::Pending(spot)),
        ];
        let scopes = scopes.map(|(name, hint, node)| {
            let handle = self.handle_of(node);
            json!({"name": name, "presentationHint": hint, "variablesReference": handle, "expensive": false})
        });
        Ok(json!({"scopes": scopes}))
    }

    fn children(&self, node: &Node, range: Range<usize>) -> Result<Vec<Child>> {
        let (Node::Frame(spot)
        | Node::Locals(spot)
        | Node::Scalars(spot)
        | Node::Vectors(spot)
        | Node::Memory(spot)
        | Node::Pending(spot)
        | Node::Value(spot, ..)) = *node;
        let (cx, format) =
            (self.context(spot), if let Node::Value(.., format) = node { *format } else { Format::default() });
        let child = |name: String, printed| Child { name, spot, printed, format, is_inactive: false };
        let evaluated = |name: String, expr: Expr| Some(child(name, cx.evaluate_lanes(&expr).ok()?));
        let registers = |all: Vec<(String, Reg)>| {
            all.into_iter().filter_map(|(name, register)| evaluated(name, Expr::Register(register, None)))
        };
        let symbols = &cx.known.symbols;
        let all: Vec<_> = match node {
            Node::Frame(_) | Node::Pending(_) => Vec::new(),
            Node::Locals(_) => {
                let frame = cx.selected_frame().ok_or_else(|| Error("The frame has gone.".into()))?;
                let variables = symbols.variables(&frame).into_iter();
                let variables = variables.map(|variable| {
                    child(variable.name.to_string(), Printed::One(symbols.value_of(&variable, &frame, &cx)))
                });
                let named = symbols
                    .register_names(frame.address)
                    .into_iter()
                    .map(|(name, register)| (name.to_owned(), register));
                variables.chain(registers(named.collect())).collect()
            }
            Node::Scalars(_) => evaluated("pc".into(), Expr::Dollar("pc".into()))
                .into_iter()
                .chain(registers(scalar_registers(cx.now, true)))
                .collect(),
            Node::Vectors(_) => registers(vector_registers(cx.now)).collect(),
            Node::Memory(_) => {
                let buffers = cx.known.buffers.iter().map(|buffer| (buffer.names[0].clone(), buffer.value()));
                let spaces = [
                    ("lds", Space::Lds(spot.wave / cx.now.waves_per_group())),
                    ("scratch", Space::Private(spot.wave, spot.lane)),
                ];
                let local = spaces.into_iter().zip(cx.now.local_bytes()).filter(|(_, bytes)| *bytes >= 4).map(
                    |((name, space), bytes)| {
                        let start = wavetank_emu::stepping::Location { space, offset: 0 };
                        (
                            name.to_owned(),
                            Value::new(Type::Array(Type::DWORD.into(), bytes / 4), Content::Stored(start)),
                        )
                    },
                );
                buffers.chain(local).map(|(name, value)| child(name, Printed::One(value))).collect()
            }
            Node::Value(_, Printed::Lanes(lanes), _) => {
                let (exec, format) = (cx.view()?.exec(), format.settled(&cx, lanes.iter().flatten()));
                let of_lane = |(lane, value): (usize, &Result<Value>)| {
                    let (spot, is_inactive) = (Spot { lane, ..spot }, exec >> lane & 1 == 0);
                    Some(Child {
                        spot,
                        is_inactive,
                        format,
                        ..child(format!("[{lane}]"), Printed::One(value.clone().ok()?))
                    })
                };
                lanes.iter().enumerate().filter_map(of_lane).collect()
            }
            Node::Value(_, Printed::One(pointer @ Value { ty: Type::Pointer(..), .. }), _) => {
                vec![child("*".into(), Printed::One(cx.target(pointer)?))]
            }
            Node::Value(_, Printed::One(value), _) => {
                let member = |index: usize| {
                    let (name, member) = value.child(index as u64)?;
                    Some(child(
                        name.filter(|name| !name.is_empty()).map_or(format!("[{index}]"), str::to_owned),
                        Printed::One(member),
                    ))
                };
                return Ok(range.map_while(member).collect());
            }
        };
        Ok(all.into_iter().skip(range.start).take(range.len()).collect())
    }

    /// With the text under `key`.
    fn describe(
        &mut self,
        Child { spot, printed, mut format, is_inactive, .. }: Child,
        key: &str,
        request: &Request,
    ) -> Result<Json> {
        let cx = self.context(spot);
        format.letter = if request.arguments["format"]["hex"] == true { Some('x') } else { format.letter };
        let (printed, ty, children, location) = match printed {
            Printed::One(value) => {
                let value = format.apply(&value)?;
                let location = if let Type::Pointer(..) = value.ty {
                    cx.address(&value).ok()
                } else {
                    value.span().map(|span| span.start)
                };
                let (ty, children) = (value.ty.clone(), value.children());
                (Printed::One(value), ty, children, location)
            }
            Printed::Lanes(lanes) => {
                let ty = lanes
                    .iter()
                    .flatten()
                    .next()
                    .map_or(Ok(Type::Void), |value| format.apply(value).map(|value| value.ty))?;
                (Printed::Lanes(lanes), ty, cx.now.lanes() as u64, None)
            }
        };
        let text = match &printed {
            Printed::One(value) => format.show(&cx, value, PREVIEW).unwrap_or_else(|error| format!("<{error}>")),
            Printed::Lanes(lanes) => {
                let lines = lane_lines(&format.cells(&cx, lanes)?, cx.view()?.exec());
                lines
                    .iter()
                    .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
                    .collect::<Vec<_>>()
                    .join("; ")
            }
        };
        let is_indexed = matches!(printed, Printed::Lanes(_)) || matches!(ty, Type::Array(..));
        let opens = children > 0 || matches!(ty, Type::Pointer(..)) && location.is_some();
        // The type has been applied, and the elements must not be divided again.
        let inner = if let Printed::One(_) = printed { Format { element: None, size: None, ..format } } else { format };
        Ok(json!({
            key: if is_inactive { format!("{text} (inactive)") } else { text },
            "type": ty.to_string(),
            "variablesReference": if opens { self.handle_of(Node::Value(spot, printed, inner)) } else { 0 },
            "indexedVariables": is_indexed.then_some(children.min(i32::MAX as u64)),
            "memoryReference": location.and_then(memory_reference),
        }))
    }

    pub(super) fn variables(&mut self, request: &Request) -> Result<Json> {
        let node = self.node(request, "variablesReference")?;
        if let Node::Pending(spot) = node {
            let (cx, pending) = (self.context(spot), self.context(spot).view()?.pending());
            let entries = pending.iter().map(|entry| {
                let name = format!("{} {}", entry.counter, cx.known.symbols.name_address(entry.address));
                json!({"name": name, "value": format!("{}, until {}", entry.inst, entry.wait), "variablesReference": 0})
            });
            return Ok(json!({"variables": entries.collect::<Vec<_>>()}));
        }
        let is_indexed =
            matches!(node, Node::Value(_, Printed::Lanes(_) | Printed::One(Value { ty: Type::Array(..), .. }), _));
        let is_filtered = request.arguments["filter"] == if is_indexed { "named" } else { "indexed" };
        let (start, count) =
            (request.count("start"), Some(request.count("count")).filter(|&count| count > 0).unwrap_or(MAX_CHILDREN));
        let mut variables = Vec::new();
        for child in self.children(&node, start..start + if is_filtered { 0 } else { count.min(MAX_CHILDREN) })? {
            let name = child.name.clone();
            let mut variable = self.describe(child, "value", request)?;
            variable["name"] = name.into();
            variables.push(variable);
        }
        Ok(json!({"variables": variables}))
    }

    /// `[/FORMAT] EXPRESSION`
    fn evaluated(&self, request: &Request, text: &str) -> Result<Child> {
        let (spot, (format, text)) =
            (self.spot(request)?, Format::parse(text, self.console.debugger.stepper.target())?);
        let cx = self.context(spot);
        let printed = cx.evaluate_lanes(&crate::expr::parse(text, &cx)?)?;
        Ok(Child { name: text.into(), spot, printed, format, is_inactive: false })
    }

    pub(super) fn evaluate(&mut self, request: &Request) -> Result<Json> {
        let child = self.evaluated(request, request.text("expression")?)?;
        if let Printed::One(value) = &child.printed {
            child.format.show(&self.context(child.spot), value, PREVIEW)?;
        }
        self.describe(child, "result", request)
    }

    /// The child that a request names, or without a parent, the expression.
    fn named(&self, request: &Request) -> Result<Child> {
        let name = request.text("name").or_else(|_| request.text("expression"))?;
        if request.count("variablesReference") == 0 {
            return self.evaluated(request, name);
        }
        let index = name.trim_matches(['[', ']']).parse().map_or(0, |index: u32| index as usize);
        let children = self.children(&self.node(request, "variablesReference")?, index..index + MAX_CHILDREN)?;
        children
            .into_iter()
            .find(|child| child.name == name)
            .ok_or_else(|| Error(format!("There is no variable {name}.")))
    }

    pub(super) fn set_value(&mut self, request: &Request) -> Result<Json> {
        let child = self.named(request)?;
        let cx = self.context(child.spot);
        let value = crate::expr::parse(request.text("value")?.trim_end_matches("(inactive)"), &cx)?;
        let writes = cx.assignments(child.printed.clone(), &value)?;
        self.console.debugger.write(writes)?;
        self.describe(child, "value", request)
    }

    /// Its id is the argument of a `watch` command.
    pub(super) fn data_breakpoint_info(&self, request: &Request) -> Result<Json> {
        let Child { name, spot, printed, .. } = self.named(request)?;
        let cx = self.context(spot);
        let (value, is_whole) = match printed {
            Printed::One(value) => (cx.subject(value)?, false),
            Printed::Lanes(mut lanes) => (lanes.swap_remove(0)?, true),
        };
        let Some(span) = value.span() else {
            return Ok(json!({"dataId": null, "description": format!("{name} is not stored anywhere")}));
        };
        let (ty, count) = match &value.ty {
            Type::Scalar(scalar) if value.bit == 0 && scalar.bits() >= 8 => (scalar.to_string(), String::new()),
            Type::Array(element, count) if matches!(**element, Type::Scalar(_)) => {
                (element.to_string(), format!("@{count}"))
            }
            _ => ("b8".into(), format!("@{}", span.len)),
        };
        let (text, is_memory) = match span.start.space {
            Space::Registers(..) | Space::Pc(_) if is_whole => {
                (cx.name_span(span).trim_end_matches("[0]").to_owned(), false)
            }
            Space::Registers(..) | Space::Pc(_) => (cx.name_span(span), false),
            Space::Global => (format!("*({ty}*){:#x}{count}", span.start.offset), true),
            _ => (format!("*({ty}*){}{count}", cx.name_location(span.start)), true),
        };
        let limit = match span.start.space {
            Space::Global => String::new(),
            Space::Lds(group) => {
                format!(" workgroup {}", cx.now.group_id(group).map(|axis| axis.to_string()).join(","))
            }
            Space::Private(wave, lane) => format!(" wave {wave} lane {lane}"),
            Space::Registers(wave, ..) | Space::Pc(wave) => format!(" wave {wave}"),
        };
        let accesses = if is_memory { &["write", "read", "readWrite"][..] } else { &["write"] };
        Ok(json!({"dataId": text + &limit, "description": name, "accessTypes": accesses, "canPersist": false}))
    }
}
