//! A thread's memory for the tile in hand.

use super::batch::Lists;
use super::routes::Group;
use super::transfer::OVERRUN;
use super::{Column, Interface};
use crate::math::Real;
use crate::scratch::{Lines, recyclable};

#[derive(Default)]
pub struct Scratch<T> {
    /// Where the code finds each column.
    pub lists: Lists<T>,
    pub input_groups: Vec<Group>,
    pub output_groups: Vec<Group>,
    pub leaves: Lines<f64>,
    slots: Lines<T>,
}
recyclable!(Scratch<T>: lists, input_groups, output_groups, leaves, slots);

/// Adjacent stretches of scratch memory, each for one column: the inputs in use, then the outputs, then a spare.
#[derive(Clone, Copy)]
pub struct Slots<T> {
    start: *mut T,
    pub pitch: usize,
    inputs: usize,
    outputs: usize,
}

impl<T: Real> Slots<T> {
    /// For so many samples. It points the lists at them, and the inputs that the code does not use at the spare.
    #[inline(always)]
    pub fn new(scratch: &mut Scratch<T>, interface: &Interface, all_inputs: usize, len: usize) -> Self {
        // A line apart, which holds an overrun and keeps them from competing for the same cache sets.
        const { assert!(OVERRUN <= T::PER_LINE) };
        let pitch = (len.div_ceil(T::PER_LINE) + 1 + usize::from(cfg!(debug_assertions))) * T::PER_LINE;
        let (lists, inputs, outputs) = (&mut scratch.lists, interface.inputs.len(), interface.outputs);
        let slots = Self { start: scratch.slots.reserve((inputs + outputs + 1) * pitch), pitch, inputs, outputs };
        lists.inputs.clear();
        lists.inputs.resize(all_inputs, Column::contiguous(slots.spare()));
        interface.inputs.iter().enumerate().for_each(|(used, &input)| lists.inputs[input].start = slots.input(used));
        lists.outputs.clear();
        lists.outputs.extend((0..outputs).map(|output| Column::contiguous(slots.output(output))));
        slots
    }

    /// By its position among those in use.
    pub fn input(self, used: usize) -> *mut T {
        self.start.wrapping_add(used * self.pitch)
    }

    pub fn output(self, output: usize) -> *mut T {
        self.input(self.inputs + output)
    }

    pub fn spare(self) -> *mut T {
        self.output(self.outputs)
    }

    /// In a debug build, the floats of one more line after each slot. A sanitizer sees the slots as one allocation, and does
    /// not see generated code at all, so the sweep checks that nothing writes these.
    pub fn gaps(self) -> impl Iterator<Item = *mut T> {
        let followers = (1..=self.inputs + self.outputs + 1).filter(|_| cfg!(debug_assertions));
        followers.flat_map(move |next| (1..=T::PER_LINE).map(move |back| self.input(next).wrapping_sub(back)))
    }
}
