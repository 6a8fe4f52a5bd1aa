//! The probes' features against a scalar statement of them.

use proptest::prelude::*;

use super::{NEAR, Probed, Probes};
use crate::base::simd::LANES;
use crate::geometry::{Point, Transform, distance, length};
use crate::image::Image;
use crate::model::Appearance;
use crate::testing::*;

/// One of a view's samples, and the scene there.
struct Probe {
    colour: Colour,
    scene: Reading,
    near: f32,
}

fn probes(look: &Appearance, level: &Image, pose: &Transform, window: Point) -> Vec<Probe> {
    let samples = &look.shape.samples;
    let colours = vectorised!(simd => samples.colour(simd).map(<[f32; LANES]>::from));
    let places = samples.places(Transform::scale_then_shift(1.0, [0.0; 2]));
    let probe = |(lane, at): (usize, Point)| Probe {
        colour: colours.map(|channel| channel[lane]),
        scene: read(level, pose.apply(at)),
        near: cauchy(distance(at, window), NEAR),
    };
    places.enumerate().map(probe).collect()
}

fn of_colours(probes: &[Probe], in_colour: bool) -> Probed {
    let sum = |term: &dyn Fn(&Probe) -> f32| probes.iter().map(term).sum::<f32>();
    let average = |term: &dyn Fn(&Probe) -> f32| sum(term) / LANES as f32;
    let nearby = |term: &dyn Fn(&Probe) -> f32| sum(&|p| term(p) * p.near) / sum(&|p| p.near);
    let level = |colour: Colour| if in_colour { brightness(colour) } else { colour[0] };
    let (template, scene) =
        (|p: &Probe| level(p.colour).round().min(255.0), |p: &Probe| level(p.scene.colour));
    let saturation = |p: &Probe| length(hue(p.colour, 8.0));
    let like_hue = |p: &Probe| {
        let width = 0.06 * (1.0 + 8.0 * saturation(p).powi(2)).sqrt();
        let apart = distance(hue(p.colour, 8.0), hue(p.scene.colour, 4.0));
        if in_colour { cauchy(apart, width) } else { 0.5 }
    };
    let weight = |p: &Probe| like_hue(p) * p.near * p.scene.seen;
    let gain = (sum(&|p| weight(p) * scene(p)) + 1e-3) / (sum(&|p| weight(p) * template(p)) + 1e-3);
    let like_shade = |p: &Probe| {
        let lit = gain * template(p);
        cauchy(scene(p) - lit, 0.08 * (scene(p) + lit + 10.0))
    };
    let (template_mean, scene_mean) = (average(&template), average(&scene));
    let template_spread = (sum(&|p| (template(p) - template_mean).powi(2)) + 100.0).sqrt();
    let scene_spread = (sum(&|p| (scene(p) - scene_mean).powi(2)) + 16.0).sqrt();
    let covariance = sum(&|p| (template(p) - template_mean) * (scene(p) - scene_mean));
    Probed {
        hue: average(&like_hue),
        hue_near: nearby(&like_hue),
        shade: average(&like_shade),
        shade_near: nearby(&like_shade),
        correlation: covariance / (template_spread * scene_spread),
        saturation: f32::from(in_colour) * average(&|p| saturation(p).powi(2)).sqrt(),
        variation: template_spread / (LANES as f32).sqrt() / (template_mean + 20.0),
        ..Probed::default()
    }
}

/// Adds to the features of colours. The pose is affine.
fn of_edges(
    edges: &[(Edge, Reading)],
    probes: &[Probe],
    pose: &Transform,
    window: Point,
    colours: Probed,
) -> Probed {
    let ([mut inner, mut outline, mut near], mut gradients) = ([[0.0; 2]; 3], 0.0);
    for (edge, scene) in edges {
        let per_unit = pose.linear().transpose() * nalgebra::Vector2::from(scene.gradient);
        let across = dot(per_unit.into(), edge.normal);
        let squared_cosine = across * across / (per_unit.norm_squared() + 0.1);
        let (total, agreement, weight) = if edge.outline > 0.0 {
            (&mut outline, 2.0 * squared_cosine - 1.0, scene.seen)
        } else {
            (&mut inner, squared_cosine.copysign(across), scene.seen * edge.inner * edge.step[0])
        };
        let nearness = cauchy(distance(edge.at, window), NEAR);
        *total = [total[0] + weight * agreement, total[1] + weight];
        near = [near[0] + nearness * weight * agreement, near[1] + nearness * weight];
        gradients += per_unit.norm() / pose.scale();
    }
    let at_samples: f32 = probes.iter().map(|probe| length(probe.scene.gradient)).sum();
    Probed {
        inner: inner[0] / (inner[1] + 1.0).sqrt(),
        outline: outline[0] / (outline[1] + 1.0).sqrt(),
        edges_near: near[0] / (near[1] + 0.5),
        inner_share: inner[1] / (inner[1] + outline[1] + 1.0),
        // There are twice as many edges as samples.
        flatness: at_samples / (at_samples + gradients / 2.0 + 1.0),
        in_frame: mean(probes.iter().map(|probe| probe.scene.seen)),
        ..colours
    }
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn each_feature_is_its_formula(
        staging in stagings(40.0),
        nudge in nudges(3.0),
        window in [-20f32..20.0, -20f32..20.0],
        in_colour: bool,
    ) {
        let (look, scene) = (staging.look(), staging.scene());
        let level = &scene.pyramid.levels[2];
        let pose = scene.pyramid.level_from_picture(2) * staging.pose(&look) * nudge;
        let first_edges = look.templates[0].edges[..2].iter().flat_map(edges);
        let edges = Vec::from_iter(first_edges.map(|edge| (edge, read(level, pose.apply(edge.at)))));
        let probes = probes(&look, level, &pose, window);
        let readings = || edges.iter().map(|(_, scene)| scene).chain(probes.iter().map(|p| &p.scene));
        prop_assume!(!readings().any(|reading| reading.is_on_a_seam));
        let colours = of_colours(&probes, in_colour && !staging.is_grey);
        let expected = of_edges(&edges, &probes, &pose, window, colours);
        under_each_level!(simd => {
            let kernel = Probes::new(simd, 0, &look);
            let glance = kernel.aim(simd, level, &pose).glance(level);
            let found = kernel.test_colours(simd, &glance, window, in_colour);
            assert_close(Probed::NAMES, found.row(), colours.row());
            let found = kernel.test_edges(simd, level, &pose, window, &glance, found);
            assert_close(Probed::NAMES, found.row(), expected.row());
        });
    }
}
