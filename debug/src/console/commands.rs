//! The table of commands, and `help`.

use super::{Console, table};
use crate::breakpoints::Access;
use crate::error::{Result, fail, suggest};
use crate::motion::Motion;
use crate::place::first_word;

/// What an empty line does after a command.
#[derive(Clone, Copy)]
pub(super) enum Repeat {
    Never,
    Same,
    /// The command again with no arguments, so that it goes on from where it was.
    Onward,
}

/// What its arguments are completed with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Takes {
    Other,
    Expression,
    Place,
}

type Run = fn(&mut Console<'_>, &str) -> Result<()>;

pub(super) struct Command {
    pub name: &'static str,
    aliases: &'static [&'static str],
    arguments: &'static str,
    help: &'static str,
    pub repeat: Repeat,
    pub takes: Takes,
    pub run: Run,
}

/// `names` is the name, then its aliases.
const fn command(
    names: &'static [&'static str],
    arguments: &'static str,
    repeat: Repeat,
    takes: Takes,
    run: Run,
    help: &'static str,
) -> Command {
    Command { name: names[0], aliases: names.split_at(1).1, arguments, help, repeat, takes, run }
}

use Repeat::*;
use Takes::*;

const LIMITS: &str = "[workgroup X,Y,Z] [wave N] [lane N] [if CONDITION]";

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    command(&["stepi", "si"], "[N]", Same, Other, |c, a| c.step_instructions(a, false),
        "Run N instructions of the wave."),
    command(&["nexti", "ni"], "[N]", Same, Other, |c, a| c.move_by(&Motion::NextInstruction, a, false),
        "Run N instructions, and step over calls."),
    command(&["step", "s"], "[N]", Same, Other, |c, a| c.move_by(&Motion::Step, a, false),
        "Run to another source line, into calls and macros."),
    command(&["next", "n"], "[N]", Same, Other, |c, a| c.move_by(&Motion::Next, a, false),
        "Run to another source line, over calls and macros."),
    command(&["continue", "c", "fg"], "[N]", Same, Other, |c, a| c.move_by(&Motion::Continue, a, false),
        "Run all waves until something stops them for the Nth time."),
    command(&["finish", "fin"], "", Same, Other, |c, a| c.move_by(&Motion::Finish, a, false),
        "Run until the selected frame returns."),
    command(&["until", "u"], "[PLACE]", Same, Place, |c, a| c.until(a),
        "Run the wave to a place, or to the next line after a loop."),
    command(&["advance"], "PLACE", Same, Place, |c, a| c.advance(a),
        "Run the wave to a place."),
    command(&["run", "r"], "", Never, Other, |c, a| c.restart(a, true),
        "Start again without what was set, and continue."),
    command(&["start", "starti"], "", Never, Other, |c, a| c.restart(a, false),
        "Start again without what was set, at the first instruction."),
    command(&["reverse-stepi", "rsi"], "[N]", Same, Other, |c, a| c.step_instructions(a, true),
        "Go back N instructions of the wave."),
    command(&["reverse-nexti", "rni"], "[N]", Same, Other, |c, a| c.move_by(&Motion::NextInstruction, a, true),
        "Go back N instructions, over calls."),
    command(&["reverse-step", "rs"], "[N]", Same, Other, |c, a| c.move_by(&Motion::Step, a, true),
        "Go back a source line, into calls and macros."),
    command(&["reverse-next", "rn"], "[N]", Same, Other, |c, a| c.move_by(&Motion::Next, a, true),
        "Go back a source line, over calls and macros."),
    command(&["reverse-continue", "rc"], "[N]", Same, Other, |c, a| c.move_by(&Motion::Continue, a, true),
        "Go back to the last breakpoint or watchpoint, or to the start."),
    command(&["reverse-finish"], "", Same, Other, |c, a| c.move_by(&Motion::Finish, a, true),
        "Go back to the call of the selected frame."),
    command(&["why"], "[EXPRESSION | N]", Onward, Expression, |c, a| c.why(a),
        "Go back to the instruction that wrote a value, and list its inputs.\n\
         \"why N\" asks the same of input N, and \"why\" of the first input.\n\
         With a case file, \"why\" starts from the first wrong element.\n\
         \"goto-bookmark why\" returns to where the questions began."),
    command(&["bookmark"], "", Never, Other, |c, _| c.bookmark(),
        "Remember this moment."),
    command(&["goto-bookmark"], "N | start | why", Never, Other, |c, a| c.go_to_bookmark(a),
        "Go to a moment that was remembered."),
    command(&["break", "b", "br", "bre", "brea"], "[PLACE | MNEMONIC] ...", Never, Place,
        |c, a| c.add_breakpoint(a, None, false),
        "Stop at a place, or at each instruction of a kind.\n\
         A place is LINE, FILE:LINE, a function, a label, LABEL+OFFSET or *ADDRESS.\n\
         A mnemonic may be only its first words, as in v_mfma.\n\
         A condition on lanes holds if it does in any active lane."),
    command(&["tbreak", "tb"], "[PLACE | MNEMONIC] ...", Never, Place, |c, a| c.add_breakpoint(a, None, true),
        "As break, but only once."),
    command(&["watch", "wa"], "EXPRESSION ...", Never, Expression,
        |c, a| c.add_breakpoint(a, Some(Access::Change), false),
        "Stop when a register, a lane, memory or an expression changes.\n\
         Examples: $v3, $v3[7], $s[4:5], out[17], out, local#0x40, lds[0]@64."),
    command(&["rwatch"], "EXPRESSION ...", Never, Expression, |c, a| c.add_breakpoint(a, Some(Access::Read), false),
        "Stop when memory is read."),
    command(&["awatch"], "EXPRESSION ...", Never, Expression, |c, a| c.add_breakpoint(a, Some(Access::Any), false),
        "Stop when memory is read or written."),
    command(&["condition"], "N [CONDITION]", Never, Expression, |c, a| c.condition(a),
        "Give a breakpoint a condition, or take it away."),
    command(&["ignore"], "N COUNT", Never, Other, |c, a| c.ignore(a),
        "Let a breakpoint's next hits pass, going forwards."),
    command(&["delete", "d"], "[N]...", Never, Other, |c, a| c.delete(a),
        "Delete some breakpoints, or all."),
    command(&["clear"], "[PLACE]", Never, Place, |c, a| c.clear(a),
        "Delete the breakpoints at a place."),
    command(&["enable", "en"], "[N]...", Never, Other, |c, a| c.enable(a, true),
        "Enable some breakpoints, or all."),
    command(&["disable", "dis", "disa"], "[N]...", Never, Other, |c, a| c.enable(a, false),
        "Disable some breakpoints, or all."),
    command(&["wave", "thread", "t"], "[N | X,Y,Z/N]", Never, Other, |c, a| c.wave(a),
        "Show the wave that has the focus, or choose one."),
    command(&["lane"], "[N]", Never, Other, |c, a| c.lane(a),
        "Show the lane that has the focus, or choose one."),
    command(&["print", "p", "inspect"], "[/FORMAT] EXPRESSION", Same, Expression, |c, a| c.print(a),
        "Show a value.\n\
         Registers: $v1, $v1[7] (a lane), $v[4:7], $v1.h, $a0, $s[0:1], $exec, $pc, names from .set.\n\
         Memory: out[3], out[0]@8, *(f32*)(@out+12), *local#0x40.  Matrices: $A, $D[2][5].\n\
         Formats: x z d u o t c f a, a type such as u8, bf16 or fp4, m (matrix) and l (lanes)."),
    command(&["x"], "[/COUNT FORMAT] ADDRESS", Onward, Expression, |c, a| c.examine(a),
        "Show memory or instructions.\n\
         Examples: x/8f out, x/16xb @out+64, x/4f16 local#0x40, x/5i $pc."),
    command(&["display"], "[[/FORMAT] EXPRESSION]", Never, Expression, |c, a| c.display(a),
        "Show a value at each stop."),
    command(&["undisplay"], "[N]...", Never, Other, |c, a| c.undisplay(a),
        "Stop showing some values, or all."),
    command(&["whatis", "ptype"], "EXPRESSION", Never, Expression, |c, a| c.whatis(a),
        "Show a value's type."),
    command(&["set"], "[var] TARGET = VALUE", Never, Expression, |c, a| c.set(a),
        "Change a register, a lane, memory or a variable.\n\
         A whole vector register is set in all lanes. \"set print elements N\" limits arrays."),
    command(&["backtrace", "bt", "where"], "[N] [full]", Same, Other, |c, a| c.backtrace(a),
        "Show the wave's calls, inlined calls and macros."),
    command(&["frame", "f"], "[N]", Never, Other, |c, a| c.frame(a),
        "Show the selected frame, or select one."),
    command(&["up"], "[N]", Same, Other, |c, a| c.move_frame(a, 1),
        "Select the frame that called this one."),
    command(&["down"], "[N]", Same, Other, |c, a| c.move_frame(a, -1),
        "Select the frame that this one called."),
    command(&["list", "l"], "[PLACE | FIRST,LAST | -]", Onward, Place, |c, a| c.list(a),
        "Show source lines."),
    command(&["directory", "dir"], "FOLDER", Never, Other, |c, a| c.directory(a),
        "Look in a folder for source files that have moved."),
    command(&["disassemble"], "[/s] [/r] [PLACE | START,END | START,+BYTES]", Never, Place, |c, a| c.disassemble(a),
        "Show a function's instructions. /s adds source lines, and /r bytes."),
    command(&["info", "i"], "WHAT", Same, Other, |c, a| c.info(a),
        "Show registers, waves, what is pending, and more."),
    command(&["echo"], "TEXT", Never, Other, |c, a| c.echo(a),
        "Show text."),
    command(&["help", "h"], "[COMMAND]", Never, Other, |c, a| c.help(a),
        "List the commands, or explain one."),
    command(&["quit", "q", "exit"], "", Never, Other, |c, _| c.quit(),
        "Leave the debugger."),
];

#[rustfmt::skip]
pub(super) const INFO: &[Command] = &[
    command(&["registers", "r"], "[scalar | vector | REGISTER...]", Same, Expression, |c, a| c.info_registers(a),
        "The wave's registers."),
    command(&["all-registers"], "", Same, Other, |c, _| c.info_registers("all"),
        "Those and its trap temporaries."),
    command(&["waves", "threads", "w"], "", Same, Other, |c, _| c.info_waves(),
        "The waves that are resident."),
    command(&["lanes"], "", Same, Other, |c, _| c.info_lanes(),
        "The wave's lanes and their work-items."),
    command(&["pending"], "", Same, Other, |c, _| c.info_pending(),
        "What the wave has in flight on each counter."),
    command(&["matrix"], "[/FORMAT] [A | B | C | D]", Same, Other, |c, a| c.info_matrix(a),
        "The operands of the nearest matrix instruction."),
    command(&["buffers"], "", Same, Other, |c, _| c.info_buffers(),
        "The launch's buffers."),
    command(&["breakpoints", "b"], "", Same, Other, |c, _| c.info_breakpoints(false),
        "Breakpoints and watchpoints."),
    command(&["watchpoints"], "", Same, Other, |c, _| c.info_breakpoints(true),
        "Watchpoints."),
    command(&["display"], "", Same, Other, |c, _| c.info_display(),
        "What is shown at each stop."),
    command(&["locals"], "", Same, Other, |c, _| c.info_variables(false),
        "The selected frame's variables, or the register names from .set."),
    command(&["args"], "", Same, Other, |c, _| c.info_variables(true),
        "The selected frame's arguments."),
    command(&["line"], "[PLACE]", Same, Place, |c, a| c.info_line(a),
        "Where a line's code starts."),
    command(&["stack", "s"], "", Same, Other, |c, a| c.backtrace(a),
        "As backtrace."),
    command(&["record", "program"], "", Same, Other, |c, _| c.info_record(),
        "How far the run has come, and what its snapshots hold."),
];

/// By its name, an alias, or the start of no other name. `prefix` is `info ` or nothing.
pub(super) fn find(commands: &'static [Command], typed: &str, prefix: &str) -> Result<&'static Command> {
    let name = typed.to_ascii_lowercase();
    let names = |command: &Command| [command.name].into_iter().chain(command.aliases.iter().copied());
    if let Some(command) = commands.iter().find(|command| names(command).any(|own| own == name)) {
        return Ok(command);
    }
    match commands.iter().filter(|command| names(command).any(|own| own.starts_with(&name))).collect::<Vec<_>>()[..] {
        [command] => Ok(command),
        [] => {
            let hint =
                Some(suggest(&name, commands.iter().map(|command| command.name))).filter(|hint| !hint.is_empty());
            let hint = hint.unwrap_or_else(|| format!(" Try \"{}\".", format!("help {prefix}").trim_end()));
            fail(format!("Undefined {prefix}command: \"{typed}\".{hint}"))
        }
        ref several => {
            let names: Vec<_> = several.iter().map(|command| command.name).collect();
            fail(format!("Ambiguous {prefix}command \"{typed}\": {}.", names.join(", ")))
        }
    }
}

impl Console<'_> {
    fn help(&mut self, topic: &str) -> Result<()> {
        let (name, rest) = first_word(topic);
        let command = if name.is_empty() { None } else { Some(find(COMMANDS, name, "")?) };
        let (command, prefix) = match command {
            Some(command) if command.name != "info" => (command, ""),
            Some(_) if !rest.is_empty() => (find(INFO, rest, "info ")?, "info "),
            _ => {
                let (commands, prefix) = if command.is_some() { (INFO, "info ") } else { (COMMANDS, "") };
                let row = |command: &Command| {
                    vec![format!("{prefix}{}", command.name), command.help.lines().take(1).collect()]
                };
                self.say_all(table(&commands.iter().map(row).collect::<Vec<_>>()));
                return Ok(());
            }
        };
        self.say(format!("{prefix}{} {}", command.name, command.arguments.replace(" ...", &format!(" {LIMITS}"))));
        self.say(command.help);
        if !command.aliases.is_empty() {
            self.say(format!("Also: {}.", command.aliases.join(", ")));
        }
        Ok(())
    }

    fn info(&mut self, arguments: &str) -> Result<()> {
        match super::split_command(arguments) {
            ("", _) => self.help("info"),
            (name, rest) => (find(INFO, name, "info ")?.run)(self, rest.trim()),
        }
    }

    fn echo(&mut self, text: &str) -> Result<()> {
        self.say(text.strip_suffix("\\n").unwrap_or(text).replace("\\n", "\n").replace("\\t", "\t"));
        Ok(())
    }

    fn quit(&mut self) -> Result<()> {
        self.has_quit = true;
        Ok(())
    }
}
