//! Types, and their layout on AMDGPU. A value of any type is a flat list of scalars, its leaves.

use std::sync::Arc;

use crate::value::Format;

pub(crate) const MAX_WIDTH: u32 = 1 << 16;
/// In one value.
pub(crate) const MAX_LEAVES: u64 = 1 << 16;

/// The numbers of address spaces.
pub(crate) mod space {
    pub const FLAT: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const REGION: u32 = 2;
    pub const LOCAL: u32 = 3;
    pub const CONSTANT: u32 = 4;
    pub const PRIVATE: u32 = 5;
    pub const CONSTANT_32: u32 = 6;
    pub const BUFFER_FAT_POINTER: u32 = 7;
    pub const BUFFER_RESOURCE: u32 = 8;
    pub const BUFFER_STRIDED_POINTER: u32 = 9;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Leaf {
    Int(u32),
    Float(Format),
    /// Into an address space.
    Pointer(u32),
}

impl Leaf {
    pub const BOOL: Self = Self::Int(1);
    pub const I32: Self = Self::Int(32);
    pub const I64: Self = Self::Int(64);

    #[inline]
    pub fn width(self) -> u32 {
        match self {
            Self::Int(width) => width,
            Self::Float(format) => format.width(),
            Self::Pointer(space::REGION | space::LOCAL | space::PRIVATE | space::CONSTANT_32) => 32,
            Self::Pointer(space::BUFFER_FAT_POINTER) => 160,
            Self::Pointer(space::BUFFER_RESOURCE) => 128,
            Self::Pointer(space::BUFFER_STRIDED_POINTER) => 192,
            Self::Pointer(_) => 64,
        }
    }

    pub fn bytes(self) -> u32 {
        self.width().div_ceil(8)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    /// Also labels, tokens and metadata, which have no value here.
    Void,
    Leaf(Leaf),
    Vector(u32, Leaf),
    Aggregate(Arc<Aggregate>),
}

/// Its figures are kept, since named types can nest to an exponential size.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Aggregate {
    members: Members,
    size: u64,
    alignment: u64,
    leaves: u64,
}

#[derive(Debug, PartialEq, Eq)]
enum Members {
    Array(u64, Type),
    Struct(Vec<Member>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Member {
    pub ty: Type,
    /// In bytes.
    pub offset: u64,
    pub first_leaf: u64,
}

impl From<Leaf> for Type {
    fn from(leaf: Leaf) -> Self {
        Self::Leaf(leaf)
    }
}

impl Type {
    pub fn array(length: u64, element: Self) -> Self {
        let (size, leaves) = (element.size().saturating_mul(length), element.count().saturating_mul(length));
        let alignment = element.alignment();
        Self::Aggregate(Arc::new(Aggregate { members: Members::Array(length, element), size, alignment, leaves }))
    }

    pub fn structure(fields: impl IntoIterator<Item = Self>, packed: bool) -> Self {
        let (mut members, mut size, mut alignment, mut leaves) = (Vec::new(), 0u64, 1, 0u64);
        for ty in fields {
            let needs = if packed { 1 } else { ty.alignment() };
            let (offset, first_leaf) = (aligned(size, needs), leaves);
            (size, leaves) = (offset.saturating_add(ty.size()), leaves.saturating_add(ty.count()));
            alignment = alignment.max(needs);
            members.push(Member { ty, offset, first_leaf });
        }
        let (members, size) = (Members::Struct(members), aligned(size, alignment));
        Self::Aggregate(Arc::new(Aggregate { members, size, alignment, leaves }))
    }

    /// How many leaves it has.
    pub fn count(&self) -> u64 {
        match self {
            Self::Void => 0,
            Self::Leaf(_) => 1,
            Self::Vector(length, _) => (*length).into(),
            Self::Aggregate(aggregate) => aggregate.leaves,
        }
    }

    /// Of a scalar or a vector.
    #[inline]
    pub fn element(&self) -> Option<Leaf> {
        match self {
            Self::Leaf(leaf) | Self::Vector(_, leaf) => Some(*leaf),
            _ => None,
        }
    }

    /// A vector as long as this one, or a scalar.
    #[must_use]
    pub fn with_element(&self, leaf: Leaf) -> Self {
        match self {
            Self::Vector(length, _) => Self::Vector(*length, leaf),
            _ => Self::Leaf(leaf),
        }
    }

    /// Of a scalar or a vector.
    pub fn width(&self) -> u64 {
        self.element().map_or(0, |leaf| u64::from(leaf.width()) * self.count())
    }

    /// The distance between the elements of an array of it.
    pub fn size(&self) -> u64 {
        match self {
            Self::Aggregate(aggregate) => aggregate.size,
            _ => aligned(self.width().div_ceil(8), self.alignment()),
        }
    }

    pub fn alignment(&self) -> u64 {
        let natural = self.width().div_ceil(8).next_power_of_two();
        match self {
            Self::Aggregate(aggregate) => aggregate.alignment,
            Self::Leaf(Leaf::Int(_)) => natural.min(8),
            _ => natural,
        }
    }

    pub fn is_struct(&self) -> bool {
        matches!(self, Self::Aggregate(aggregate) if matches!(aggregate.members, Members::Struct(_)))
    }

    pub fn length(&self) -> u64 {
        match self {
            Self::Aggregate(aggregate) => match &aggregate.members {
                Members::Array(length, _) => *length,
                Members::Struct(members) => members.len() as u64,
            },
            Self::Vector(length, _) => (*length).into(),
            _ => 0,
        }
    }

    /// An array has members past its end, as `getelementptr` sees it.
    pub fn member(&self, index: u64) -> Option<Member> {
        let of_array = |ty: Self| {
            let (offset, first_leaf) = (ty.size().wrapping_mul(index), ty.count().wrapping_mul(index));
            Member { ty, offset, first_leaf }
        };
        match self {
            Self::Vector(_, leaf) => Some(of_array((*leaf).into())),
            Self::Aggregate(aggregate) => match &aggregate.members {
                Members::Array(_, element) => Some(of_array(element.clone())),
                Members::Struct(members) => members.get(usize::try_from(index).ok()?).cloned(),
            },
            _ => None,
        }
    }

    /// The scalars and vectors in it, each with its offset. It must have at most [`MAX_LEAVES`].
    pub fn parts(&self) -> Vec<(u64, Self)> {
        fn collect(ty: &Type, offset: u64, parts: &mut Vec<(u64, Type)>) {
            match ty {
                _ if ty.count() == 0 => {}
                Type::Aggregate(_) => (0..ty.length())
                    .filter_map(|index| ty.member(index))
                    .for_each(|member| collect(&member.ty, offset.wrapping_add(member.offset), parts)),
                _ => parts.push((offset, ty.clone())),
            }
        }
        let mut parts = Vec::new();
        collect(self, 0, &mut parts);
        parts
    }

    pub fn leaves(&self) -> Vec<Leaf> {
        let of_part = |(_, ty): (u64, Self)| ty.element().map(|leaf| std::iter::repeat_n(leaf, ty.count() as usize));
        self.parts().into_iter().filter_map(of_part).flatten().collect()
    }

    /// The scalars that memory holds for it, each with its offset. Elements that are not whole bytes are packed into
    /// one integer.
    pub fn stored(&self) -> Vec<(u64, Leaf)> {
        let mut stored = Vec::new();
        for (offset, ty) in self.parts() {
            match ty {
                Self::Vector(length, leaf) if leaf.width() % 8 == 0 => {
                    stored.extend((0..length).map(|index| (offset + u64::from(index) * u64::from(leaf.bytes()), leaf)));
                }
                Self::Leaf(leaf) => stored.push((offset, leaf)),
                _ => stored.push((offset, Leaf::Int(ty.width() as u32))),
            }
        }
        stored
    }
}

pub(crate) fn aligned(size: u64, alignment: u64) -> u64 {
    size.checked_next_multiple_of(alignment.max(1)).unwrap_or(u64::MAX)
}
