//! The weights that `training/network/` makes: a signed byte each, and a scale for each output.

use safetensors::SafeTensors;

use super::Convolution;

/// Gives each layer of a compiled-in file by its name.
pub fn layers(file: &'static [u8]) -> impl Fn(&str) -> Convolution {
    let file = SafeTensors::deserialize(file).expect("the network is compiled in");
    move |name| {
        let [weights, scales, biases] = ["weights", "scales", "biases"]
            .map(|kind| file.tensor(&format!("{name}.{kind}")).expect("every layer is there"));
        let [scales, biases] = [scales, biases].map(|floats| {
            Vec::from_iter(floats.data().as_chunks().0.iter().map(|&b| f32::from_le_bytes(b)))
        });
        Convolution::new(weights.shape()[1], bytemuck::cast_slice(weights.data()), scales, biases)
    }
}
