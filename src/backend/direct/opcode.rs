//! The vector instructions in use, and their encodings.

use crate::math::Precision;

/// The escape bytes before an opcode.
#[derive(Clone, Copy)]
pub enum Map {
    X0F = 1,
    X0F38 = 2,
    X0F3A = 3,
}

#[derive(Clone, Copy)]
pub struct Encoding {
    pub map: Map,
    pub byte: u8,
    /// Whether it has the prefix 66.
    pub is_prefixed: bool,
}

macro_rules! opcodes {
    ($($name:ident $($mnemonic:literal $map:ident $byte:literal $prefixed:literal),+;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Opcode { $($name),* }

        impl Opcode {
            #[cfg(all(test, target_arch = "x86_64"))]
            pub const ALL: &[Self] = &[$(Self::$name),*];

            #[inline]
            pub fn encoding(self, precision: Precision) -> Encoding {
                const ROWS: &[[Encoding; 2]] =
                    &[$([$(Encoding { map: Map::$map, byte: $byte, is_prefixed: $prefixed == 66 }),+]),*];
                ROWS[self as usize][precision as usize]
            }

            /// With AVX-512, the bitwise ones get a last letter for the width of their lanes.
            #[cfg(all(test, target_arch = "x86_64"))]
            pub fn mnemonic(self, precision: Precision) -> &'static str {
                [$([$($mnemonic),+]),*][self as usize][precision as usize]
            }
        }
    };
}

// For lanes of 32 bits, then of 64.
opcodes! {
    Load "vmovups" X0F 0x10 0, "vmovupd" X0F 0x10 66;
    Store "vmovups" X0F 0x11 0, "vmovupd" X0F 0x11 66;
    Broadcast "vbroadcastss" X0F38 0x18 66, "vbroadcastsd" X0F38 0x19 66;

    Add "vaddps" X0F 0x58 0, "vaddpd" X0F 0x58 66;
    Sub "vsubps" X0F 0x5c 0, "vsubpd" X0F 0x5c 66;
    Mul "vmulps" X0F 0x59 0, "vmulpd" X0F 0x59 66;
    Div "vdivps" X0F 0x5e 0, "vdivpd" X0F 0x5e 66;
    Min "vminps" X0F 0x5d 0, "vminpd" X0F 0x5d 66;
    Max "vmaxps" X0F 0x5f 0, "vmaxpd" X0F 0x5f 66;
    Sqrt "vsqrtps" X0F 0x51 0, "vsqrtpd" X0F 0x51 66;
    Round "vroundps" X0F3A 0x08 66, "vroundpd" X0F3A 0x09 66;
    Compare "vcmpps" X0F 0xc2 0, "vcmppd" X0F 0xc2 66;
    Fma132 "vfmadd132ps" X0F38 0x98 66, "vfmadd132pd" X0F38 0x98 66;
    Fma213 "vfmadd213ps" X0F38 0xa8 66, "vfmadd213pd" X0F38 0xa8 66;
    Fma231 "vfmadd231ps" X0F38 0xb8 66, "vfmadd231pd" X0F38 0xb8 66;

    IntAdd "vpaddd" X0F 0xfe 66, "vpaddq" X0F 0xd4 66;
    IntSub "vpsubd" X0F 0xfa 66, "vpsubq" X0F 0xfb 66;
    // Only AVX-512 has it for lanes of 64 bits.
    IntMul "vpmulld" X0F38 0x40 66, "vpmullq" X0F38 0x40 66;
    // These two multiply the low halves of lanes of 64 bits.
    MulSignedWords "" X0F38 0x28 66, "vpmuldq" X0F38 0x28 66;
    MulUnsignedWords "" X0F 0xf4 66, "vpmuludq" X0F 0xf4 66;
    ShiftLeftBy "vpsllvd" X0F38 0x47 66, "vpsllvq" X0F38 0x47 66;
    ShiftRightBy "vpsrlvd" X0F38 0x45 66, "vpsrlvq" X0F38 0x45 66;
    IntEqual "vpcmpeqd" X0F 0x76 66, "vpcmpeqq" X0F38 0x29 66;
    IntGreater "vpcmpgtd" X0F 0x66 66, "vpcmpgtq" X0F38 0x37 66;
    And "vpand" X0F 0xdb 66, "vpand" X0F 0xdb 66;
    AndNot "vpandn" X0F 0xdf 66, "vpandn" X0F 0xdf 66;
    Or "vpor" X0F 0xeb 66, "vpor" X0F 0xeb 66;
    Xor "vpxor" X0F 0xef 66, "vpxor" X0F 0xef 66;
    Shift "vpslld" X0F 0x72 66, "vpsllq" X0F 0x73 66;
    // Float64 never converts.
    IntToFloat "vcvtdq2ps" X0F 0x5b 0, "" X0F 0x5b 0;

    // AVX2 only. The first two convert between a vector of float64 and half of one.
    ToFloat32 "" X0F 0x5a 66, "vcvtpd2ps" X0F 0x5a 66;
    FromFloat32 "" X0F 0x5a 0, "vcvtps2pd" X0F 0x5a 0;
    Shuffle "vshufps" X0F 0xc6 0, "vshufpd" X0F 0xc6 66;
    UnpackLow "vunpcklps" X0F 0x14 0, "vunpcklpd" X0F 0x14 66;
    UnpackHigh "vunpckhps" X0F 0x15 0, "vunpckhpd" X0F 0x15 66;
    PermuteHalves "vperm2f128" X0F3A 0x06 66, "vperm2f128" X0F3A 0x06 66;
    BlendByVector "vblendvps" X0F3A 0x4a 66, "vblendvpd" X0F3A 0x4b 66;
    Test "vtestps" X0F38 0x0e 66, "vtestpd" X0F38 0x0f 66;

    // AVX-512 only.
    BlendByMask "vblendmps" X0F38 0x65 66, "vblendmpd" X0F38 0x65 66;
    Logic "vpternlogd" X0F3A 0x25 66, "vpternlogq" X0F3A 0x25 66;
    Scale "vscalefps" X0F38 0x2c 66, "vscalefpd" X0F38 0x2c 66;
    Exponent "vgetexpps" X0F38 0x42 66, "vgetexppd" X0F38 0x42 66;
    Mantissa "vgetmantps" X0F3A 0x26 66, "vgetmantpd" X0F3A 0x26 66;
    MaskLoad "kmovw" X0F 0x90 0, "kmovb" X0F 0x90 66;
    MaskStore "kmovw" X0F 0x91 0, "kmovb" X0F 0x91 66;
    MaskAnd "kandw" X0F 0x41 0, "kandb" X0F 0x41 66;
    MaskOr "korw" X0F 0x45 0, "korb" X0F 0x45 66;
    MaskNot "knotw" X0F 0x44 0, "knotb" X0F 0x44 66;
    MaskTest "kortestw" X0F 0x98 0, "kortestb" X0F 0x98 66;
}

impl Opcode {
    pub fn is_on_masks(self) -> bool {
        self as u8 >= Self::MaskLoad as u8
    }

    pub fn is_fma(self) -> bool {
        matches!(self, Self::Fma132 | Self::Fma213 | Self::Fma231)
    }

    /// Whether VEX, like EVEX, tells the width of its lanes by the bit W.
    pub fn has_width_bit(self) -> bool {
        self.is_fma() || matches!(self, Self::ShiftLeftBy | Self::ShiftRightBy)
    }

    pub fn takes_immediate(self) -> bool {
        matches!(self, Self::Round | Self::Compare | Self::Shift | Self::BlendByVector | Self::Logic | Self::Mantissa)
            || matches!(self, Self::Shuffle | Self::PermuteHalves)
    }

    pub fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::IntAdd | Self::And | Self::Or | Self::Xor)
            || matches!(self, Self::IntMul | Self::MulSignedWords | Self::MulUnsignedWords | Self::IntEqual)
    }
}

/// Added to an fma's opcode.
pub const NEGATE_ADDEND: u8 = 2;
pub const NEGATE_PRODUCT: u8 = 4;

/// The predicates of [`Opcode::Compare`], and the bit that inverts one.
pub const EQUAL: u8 = 0;
pub const LESS: u8 = 1;
pub const LESS_OR_EQUAL: u8 = 2;
pub const INVERTED: u8 = 4;

/// What an [`Opcode::Shift`] has in place of a register.
pub const SHIFT_RIGHT_UNSIGNED: u8 = 2;
pub const SHIFT_RIGHT: u8 = 4;
pub const SHIFT_LEFT: u8 = 6;
