//! Macros that declare the two kinds of record that every stage has: parameters and features.

/// Declares a stage's tuned numbers, each beside its default. They can be read from JSON, which is
/// how a benchmark switches a pass off to see what it earns.
macro_rules! parameters {
    ($(#[$about:meta])* $name:ident { $($(#[$meaning:meta])* $field:ident: $kind:ty = $default:expr,)* }) => {
        $(#[$about])*
        #[derive(Clone, serde::Serialize, serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name { $($(#[$meaning])* pub $field: $kind,)* }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }
    };
}

/// Declares a plain struct of named `f32` features, which a classifier and a trace read as a row.
macro_rules! features {
    ($(#[$about:meta])* $name:ident { $($(#[$meaning:meta])* $field:ident,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        pub struct $name { $($(#[$meaning])* pub $field: f32,)* }

        impl $name {
            pub const NAMES: &[&str] = &[$(stringify!($field)),*];

            #[inline(always)]
            #[allow(dead_code, reason = "some tables are only read by name")]
            pub fn row(&self) -> &[f32] {
                bytemuck::cast_slice(std::slice::from_ref(self))
            }
        }
    };
}
