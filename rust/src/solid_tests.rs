//! Tests of solids that need a whole engine.

use nalgebra::{Matrix3, Vector6};

use crate::base::threads::Control;
use crate::engine::Engine;
use crate::geometry::{Camera, Rigid};
use crate::image::{Pixels, Values};
use crate::parameters::Parameters;
use crate::search::Query;
use crate::solid::mesh::GivenMesh;
use crate::solid::raster::Raster;
use crate::solid::rendering::Rendering;
use crate::solid_search::{SolidSearch, solid_scene};

#[test]
fn a_solid_is_followed_from_a_predicted_pose() {
    let colours =
        [[220, 40, 40], [40, 200, 60], [50, 70, 230], [230, 210, 40], [230; 3], [200, 60, 200]];
    let given = GivenMesh {
        label: "two pyramids",
        vertices: &[
            [50.0, 0.0, 0.0],
            [-30.0, 40.0, 0.0],
            [-20.0, -35.0, 0.0],
            [0.0, 5.0, 45.0],
            [8.0, 0.0, -25.0],
        ],
        faces: &[[0, 1, 3], [1, 2, 3], [2, 0, 3], [0, 1, 4], [1, 2, 4], [2, 0, 4]],
        colours: &colours.map(|colour| [colour; 3]),
        texture_numbers: &[],
        texture_places: &[],
        textures: &[],
    };
    let (control, parameters) = (Control::default(), Parameters::changed("{}").unwrap());
    let engine = Engine::new(r#"{"preset": "default", "effort": 1}"#.into()).unwrap();
    let engine = engine.with_mesh("part", &given, &control).unwrap();

    let matrix = Matrix3::new(400.0, 0.0, 120.0, 0.0, 400.0, 100.0, 0.0, 0.0, 1.0);
    let truth = Rigid::IDENTITY.stepped(&Vector6::new(2.6, 0.4, 0.2, 5.0, -8.0, 330.0));
    let (mesh, sphere) = given.checked().unwrap();
    let pose = sphere.pose(&truth);
    let raster = Raster::new(&mesh, &pose, &matrix, [240, 200]);
    let shaded = Rendering::new(&mesh, &given, raster, pose, matrix).shaded();
    let pixels = Pixels::new(Values::U8(shaded.as_flattened()), [200, 240, 4]).unwrap();

    let scene = solid_scene(&pixels, &control).unwrap();
    let query = Query { camera: Some(Camera::pinhole(matrix.cast())), ..Query::default() };
    let search =
        SolidSearch::new((&engine.gallery, 1.0), &parameters.solids, &scene, &query, &control);
    let predicted = truth.stepped(&Vector6::new(0.1, -0.08, 0.06, 4.0, -3.0, 12.0));
    let found = search.follow(0, &predicted).unwrap().unwrap();
    let pose = found.rigid.unwrap();
    assert!(found.score > 0.5 && pose.angle_to(&truth) < 1.5);
    assert!((pose.translation - truth.translation).norm() < 3.0);
}
