//! The crate, as its users see it. Tests that need a process to themselves are files beside this folder.

mod arrays;
mod gpu;
mod kernels;
mod limits;
mod models;
mod pinned;
mod storage;
#[path = "../support/mod.rs"]
mod support;
