//! The weights that `training/network/` makes: a signed byte each, and a scale for each output.

use safetensors::SafeTensors;

use super::convolution::Convolution;

static FILE: &[u8] = include_bytes!("../../data/network.safetensors");

/// Gives each layer by its name.
pub fn layers() -> impl Fn(&str) -> Convolution {
    let file = SafeTensors::deserialize(FILE).expect("the network is compiled in");
    move |name| {
        let [weights, scales, biases] = ["weights", "scales", "biases"]
            .map(|kind| file.tensor(&format!("{name}.{kind}")).expect("every layer is there"));
        let [scales, biases] = [scales, biases].map(|floats| {
            Vec::from_iter(floats.data().as_chunks().0.iter().map(|&b| f32::from_le_bytes(b)))
        });
        let (shape, bytes) = (weights.shape(), weights.data());
        Convolution::new(shape[0], shape[2], biases, |tap, output| {
            f32::from(bytes[tap * shape[3] + output].cast_signed()) * scales[output]
        })
    }
}
