//! Where in a kernel something was found.

use serde::Serialize;
use wavetank_emu::launch::Launch;
use wavetank_emu::lint::Linted;
use wavetank_emu::{Lanes, Place};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Site {
    kernel: String,
    /// As `symbol+0xOFFSET` where it lies in one.
    address: String,
    instruction: Option<String>,
    /// This and the wave are absent where nothing ran.
    workgroup: Option<[u32; 3]>,
    wave: Option<u32>,
    lanes: Option<Vec<u32>>,
}

impl Site {
    pub fn new(launch: &Launch<'_>, place: &Place, lanes: Option<u64>) -> Self {
        Self {
            kernel: launch.kernel().name.clone(),
            address: launch.name_address(place.address),
            instruction: place.instruction.clone(),
            workgroup: Some(place.group),
            wave: Some(place.wave),
            lanes: lanes.map(|mask| (0..64).filter(|lane| mask >> lane & 1 == 1).collect()),
        }
    }

    pub fn in_code(linted: &Linted<'_>, place: &Place) -> Self {
        let (address, instruction) = (linted.name_address(place.address), place.instruction.clone());
        Self { kernel: linted.name.clone(), address, instruction, workgroup: None, wave: None, lanes: None }
    }

    pub fn notes(&self) -> [String; 2] {
        [self.instruction(), format!("in kernel `{}`, {}", self.kernel, self.wave())]
    }

    pub fn instruction(&self) -> String {
        let text = self.instruction.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
        format!("at {}{text}", self.address)
    }

    pub fn wave(&self) -> String {
        let Some(([x, y, z], wave)) = self.workgroup.zip(self.wave) else { return "on some path".into() };
        let lanes = self.lanes.as_ref().map(|lanes| format!(", {}", Lanes(lanes.iter().map(|lane| 1 << lane).sum())));
        format!("workgroup {x},{y},{z}, wave {wave}{}", lanes.unwrap_or_default())
    }
}
