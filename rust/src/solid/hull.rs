//! The shape and the paint of an object, from posed pictures with masks.
//!
//! The shape is the visual hull (Laurentini, 1994): the space that lies within every mask. It is
//! kept as a signed distance on a grid, whose zeros become a mesh by surface nets (Gibson, 1998).

use nalgebra::{Matrix3, Vector3};
use rayon::prelude::*;

use super::mesh::{Mesh, Pose, Sphere, Vector};
use super::raster::Raster;
use super::rendering::Paint;
use crate::base::error::{Error, Result};
use crate::base::threads::Control;
use crate::geometry::{Rigid, floor};
use crate::image::{Plane, Planes, rgb};

/// Grid points along each side.
const SIDE: usize = 96;
/// Masks lose shadows. So one view alone may cut only this many radii deeper than the next does.
const LONE_CUT: f32 = 0.04;
/// With fewer views than this, each is needed in full.
const MANY_VIEWS: usize = 10;
/// The rays to the object must span about 30 degrees before they say where it lies.
const MIN_SPREAD: f64 = 0.06;

/// A posed picture.
pub struct Photo {
    /// Luma and the opponent channels. Luma is 0 outside the mask, and only there.
    pub colours: Planes,
    /// The pinhole camera of those planes, and `camera_from_object` in millimetres.
    pub matrix: Matrix3<f64>,
    pub pose: Rigid,
    /// Whether the picture's left, top, right and bottom border cuts the mask.
    pub cut: [bool; 4],
}

/// A photo, once the object's sphere is known.
struct Seen {
    colours: Planes,
    matrix: Matrix3<f32>,
    pose: Pose,
    raster: Raster,
}

pub struct Hull {
    pub mesh: Mesh,
    pub sphere: Sphere,
    views: Vec<Seen>,
}

impl Hull {
    /// `None` if the photos all look in much the same direction.
    pub fn new(
        label: &str,
        photos: Vec<Photo>,
        max_faces: usize,
        control: &Control,
    ) -> Result<Option<Self>> {
        let Some(rough) = rough_sphere(&photos) else { return Ok(None) };
        let outlines: Vec<_> = photos.par_iter().map(|photo| Outline::new(photo, &rough)).collect();
        let slice = |z: usize| {
            control.check()?;
            Ok(Vec::from_iter((0..SIDE).flat_map(|y| depths_along_row(&outlines, y, z))))
        };
        let field = (0..SIDE).into_par_iter().map(slice).collect::<Result<Vec<_>>>()?.concat();
        let (vertices, faces) = surface_net(&field);
        let in_millimetres =
            |at: &Vector| (at.cast::<f64>() * rough.radius + Vector3::from(rough.centre)).into();
        let (mesh, sphere) =
            Mesh::in_unit_sphere(&Vec::from_iter(vertices.iter().map(in_millimetres)), &faces);
        let mesh = mesh.thinned(max_faces);
        let seen = |Photo { colours, matrix, pose, .. }: Photo| {
            let (matrix, pose) = (matrix.cast(), sphere.pose(&pose));
            let raster = Raster::new(&mesh, &pose, &matrix, [colours[0].width, colours[0].height]);
            Seen { colours, matrix, pose, raster }
        };
        let views: Vec<_> = photos.into_par_iter().map(seen).collect();
        if 2 * views.iter().filter(|view| view.explained() > 0.7).count() <= views.len() {
            return Err(Error::Input(format!(
                "{label}: the masks of its posed views do not show one object at one place. Each pose \
                 must be camera_from_object, in millimetres, with the camera's z axis forward and y down"
            )));
        }
        Ok(Some(Self { mesh, sphere, views }))
    }

    /// Those in which the photos look, in the object's frame.
    pub fn directions(&self) -> impl Iterator<Item = Vector> {
        self.views.iter().map(|view| view.pose.direction())
    }
}

impl Seen {
    /// The share of the mask that the hull covers.
    fn explained(&self) -> f32 {
        let inside = || mask_pixels(&self.colours[0]);
        inside().filter(|&(x, y)| self.raster.covers(x, y)).count() as f32 / inside().count() as f32
    }

    /// The colour at which a point shows, unless that is outside the mask; and whether it is in sight.
    fn colour(&self, point: Vector) -> Option<([f32; 3], bool)> {
        const SLACK: f32 = 0.06;
        let at = self.matrix * self.pose.apply(point);
        let [x, y] = [at.x / at.z, at.y / at.z];
        let (left, top) = (floor(x) as isize, floor(y) as isize);
        let (mut sum, mut total, mut nearest) = ([0.0; 3], 0.0, f32::MAX);
        for (u, v) in [(left, top), (left + 1, top), (left, top + 1), (left + 1, top + 1)] {
            let weight = (1.001 - (x - u as f32).abs()) * (1.001 - (y - v as f32).abs());
            let (u, v) = (u as usize, v as usize);
            if u < self.raster.width && v < self.raster.height && self.colours[0][(u, v)] > 0.0 {
                for (sum, plane) in sum.iter_mut().zip(&self.colours) {
                    *sum += weight * plane[(u, v)];
                }
                total += weight;
                nearest = nearest.min(self.raster.nearest[v * self.raster.width + u]);
            }
        }
        (total > 0.0).then(|| (sum.map(|part| part / total), nearest * (at.z - SLACK) < 1.0))
    }
}

impl Paint for Hull {
    /// Each point gets its colour from the nearest photo that has it in sight.
    fn brush<'a>(&'a self, mesh: &'a Mesh, pose: &Pose) -> impl Fn(usize, [f32; 3]) -> [f32; 3] {
        const TRIED: usize = 5;
        const UNSEEN: [f32; 3] = [20.0, 0.0, 0.0];
        let (toward, mut views) = (pose.direction(), Vec::from_iter(&self.views));
        views.sort_by(|a, b| {
            b.pose.direction().dot(&toward).total_cmp(&a.pose.direction().dot(&toward))
        });
        views.truncate(TRIED);
        move |face, shares| {
            let point = Matrix3::from_columns(&mesh.corners(face)) * Vector::from(shares);
            let colours = || views.iter().filter_map(|view| view.colour(point));
            let seen = colours().find(|&(_, is_in_sight)| is_in_sight).or_else(|| colours().next());
            rgb(seen.map_or(UNSEEN, |(colour, _)| colour))
        }
    }
}

fn mask_pixels(luma: &Plane) -> impl Iterator<Item = (usize, usize)> {
    (0..luma.height)
        .flat_map(move |y| (0..luma.width).map(move |x| (x, y)))
        .filter(|&at| luma[at] > 0.0)
}

/// Around the point that is nearest to the rays through the middles of the masks.
fn rough_sphere(photos: &[Photo]) -> Option<Sphere> {
    // The camera's centre and the ray of a pixel, in the object's frame.
    let ray = |photo: &Photo, [x, y]: [f64; 2]| {
        let ray = photo.matrix.try_inverse().unwrap_or_default() * Vector3::new(x, y, 1.0);
        photo.pose.rotation.tr_mul(&ray).normalize()
    };
    let eye = |photo: &Photo| photo.pose.inverse().translation;
    let (mut normal, mut right) = (Matrix3::zeros(), Vector3::zeros());
    for photo in photos {
        let Plane { width, height, .. } = photo.colours[0];
        let ray = ray(photo, [width, height].map(|side| (side - 1) as f64 / 2.0));
        let across = Matrix3::identity() - ray * ray.transpose();
        (normal, right) = (normal + across, right + across * eye(photo));
    }
    if normal.symmetric_eigenvalues().min() < MIN_SPREAD * photos.len().min(4) as f64 {
        return None;
    }
    let centre = normal.try_inverse()? * right;
    let reach = |photo: &Photo| {
        let rays = mask_pixels(&photo.colours[0])
            .step_by(7)
            .map(|(x, y)| ray(photo, [x as f64, y as f64]));
        rays.map(|ray| ray.cross(&(centre - eye(photo))).norm()).fold(0.0, f64::max)
    };
    let radius = 1.12 * photos.iter().map(reach).fold(0.0, f64::max);
    Some(Sphere { centre: centre.into(), radius })
}

/// A mask, as the distance of each pixel inside its edge.
struct Outline {
    distances: Plane,
    /// From the unit sphere to the pixels of that plane.
    linear: Matrix3<f32>,
    shift: Vector,
    focal: f32,
}

impl Outline {
    const MARGIN: usize = 24;

    fn new(photo: &Photo, sphere: &Sphere) -> Self {
        let (luma, margin) = (&photo.colours[0], Self::MARGIN);
        let (width, height) = (luma.width + 2 * margin, luma.height + 2 * margin);
        // Beyond a border that cuts the mask, the object may be anywhere.
        let is_inside = |x: usize, y: usize| {
            let beyond = [x < margin, y < margin, x >= width - margin, y >= height - margin];
            (0..4).any(|side| beyond[side] && photo.cut[side])
                || (!beyond.contains(&true) && luma[(x - margin, y - margin)] > 0.0)
        };
        let inside = Plane::from_fn(width, height, |x, y| f32::from(is_inside(x, y)));
        let [inward, outward] = [inside.clone(), inside.mapped(|_, flag| 1.0 - flag)].map(chamfer);
        let distances = inward
            .mapped(|at, depth| if depth > 0.0 { depth - 0.5 } else { 0.5 - outward.values[at] });
        let padding = Matrix3::new(1.0, 0.0, margin as f32, 0.0, 1.0, margin as f32, 0.0, 0.0, 1.0);
        let (matrix, pose) = (padding * photo.matrix.cast::<f32>(), sphere.pose(&photo.pose));
        Self {
            distances,
            linear: matrix * pose.rotation,
            shift: matrix * pose.centre,
            focal: matrix.m11,
        }
    }

    /// How far a point lies within the mask's cone, in radii.
    fn depth(&self, point: Vector) -> f32 {
        let at = self.linear * point + self.shift;
        if at.z <= 0.0 {
            return -1.0;
        }
        self.distances.bilinear([at.x / at.z, at.y / at.z]) * at.z / self.focal
    }
}

/// The distance of each pixel from the nearest that is 0.
fn chamfer(flags: Plane) -> Plane {
    let (mut plane, Plane { width, height, .. }) = (flags.mapped(|_, flag| flag * 1e3), flags);
    for is_forward in [true, false] {
        let mut before = vec![f32::MAX; width + 2];
        for y in (0..height).map(|y| if is_forward { y } else { height - 1 - y }) {
            let row = &mut plane.row_mut(y)[..width];
            for (own, near) in row.iter_mut().zip(before.windows(3)) {
                *own = own.min(near[1] + 1.0).min(near[0].min(near[2]) + 1.4);
            }
            let carry = |last: f32, own: &mut f32| {
                *own = if last + 1.0 < *own { last + 1.0 } else { *own };
                *own
            };
            match is_forward {
                true => row.iter_mut().fold(f32::MAX, carry),
                false => row.iter_mut().rfold(f32::MAX, carry),
            };
            before[1..=width].copy_from_slice(row);
        }
    }
    plane
}

fn grid_point(at: [f32; 3]) -> Vector {
    Vector::from(at).map(|at| 2.0 * at / (SIDE - 1) as f32 - 1.0)
}

/// One row of the grid. Points that lie well inside only need their sign, and get a lower bound
/// from the last point that was measured.
fn depths_along_row(outlines: &[Outline], y: usize, z: usize) -> impl Iterator<Item = f32> {
    /// The most that the depth changes from one point to the next.
    const STEP: f32 = 1.5 * 2.0 / SIDE as f32;
    (0..SIDE).scan(0.0, move |least: &mut f32, x| {
        *least -= STEP;
        if *least < STEP {
            *least = depth_in_hull(outlines, grid_point([x, y, z].map(|at| at as f32)));
        }
        Some(*least)
    })
}

/// Negative outside. It is exact only near the surface.
fn depth_in_hull(outlines: &[Outline], point: Vector) -> f32 {
    const FAR: f32 = -6.0 / SIDE as f32;
    let in_sphere = 0.99 - point.norm();
    let (mut least, mut next) = (in_sphere, in_sphere);
    for outline in outlines {
        if next < FAR {
            break;
        }
        let depth = outline.depth(point);
        (least, next) = (least.min(depth), next.min(least.max(depth)));
    }
    if outlines.len() < MANY_VIEWS { least } else { least.max(next - LONE_CUT) }
}

/// A vertex in each cube that the surface crosses, and two faces across each edge that it crosses.
fn surface_net(field: &[f32]) -> (Vec<Vector>, Vec<[u32; 3]>) {
    let strides = [1, SIDE, SIDE * SIDE];
    let (mut vertices, mut faces, mut numbers) = (Vec::new(), Vec::new(), vec![0; field.len()]);
    for cell in 0..field.len() {
        let at = strides.map(|stride| cell / stride % SIDE);
        if at.contains(&(SIDE - 1)) {
            continue;
        }
        let offset = |corner: usize| [0, 1, 2].map(|axis| corner >> axis & 1);
        let values: [f32; 8] = std::array::from_fn(|corner| {
            field[cell + (0..3).map(|axis| offset(corner)[axis] * strides[axis]).sum::<usize>()]
        });
        let crosses = |corner: usize, axis: usize| {
            (values[corner] > 0.0) != (values[corner | 1 << axis] > 0.0)
        };
        if values.iter().all(|&value| (value > 0.0) == (values[0] > 0.0)) {
            continue;
        }
        let (mut sum, mut count) = (Vector::zeros(), 0.0);
        for (corner, axis) in
            (0..24).map(|edge| (edge / 3, edge % 3)).filter(|&(corner, axis)| crosses(corner, axis))
        {
            let mut crossing = [0, 1, 2].map(|axis| (at[axis] + offset(corner)[axis]) as f32);
            crossing[axis] += values[corner] / (values[corner] - values[corner | 1 << axis]);
            (sum, count) = (sum + grid_point(crossing), count + 1.0);
        }
        numbers[cell] = vertices.len() as u32;
        vertices.push(sum / count);
        // The grid's border lies outside the sphere, so a crossed edge has four cubes round it.
        for axis in (0..3).filter(|&axis| crosses(0, axis)) {
            let (u, v) = (strides[(axis + 1) % 3], strides[(axis + 2) % 3]);
            let [a, b, c, d] = [cell, cell - u, cell - u - v, cell - v].map(|cube| numbers[cube]);
            faces.extend([[a, b, c], [a, c, d]]);
        }
    }
    (vertices, faces)
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn the_chamfer_is_the_shortest_walk_to_a_zero(zeros in proptest::collection::vec((0usize..21, 0usize..9), 1..5)) {
        let got = chamfer(Plane::from_fn(21, 9, |x, y| f32::from(!zeros.contains(&(x, y)))));
        for (x, y) in (0..21usize).flat_map(|x| (0..9usize).map(move |y| (x, y))) {
            let walks = zeros.iter().map(|&(u, v)| (x.abs_diff(u) as f32, y.abs_diff(v) as f32));
            let shortest = walks.map(|(a, b)| a.max(b) + 0.4 * a.min(b)).fold(f32::MAX, f32::min);
            proptest::prop_assert!((got[(x, y)] - shortest).abs() < 1e-3);
        }
    }
}
