//! Asking the region cue for poses of the plain views that a query wants.

use rayon::prelude::*;

use super::regions;
use crate::base::error::Result;
use crate::geometry::Transform;
use crate::model::silhouette::Silhouette;
use crate::search::Search;

/// The wanted plain rows that regions suggest, each with the transform from its view to the scene,
/// and the fit.
pub fn from_regions(search: &Search) -> Result<Vec<(u32, Transform, f32)>> {
    let Search { gallery, query, .. } = search;
    let wanted = gallery
        .plain
        .par_iter()
        .with_min_len(32)
        .filter(|&&row| query.wants(gallery.view(row).object));
    let mut plain: Vec<(&Silhouette, u32)> =
        wanted.filter_map(|&row| Some((gallery.view(row).look.silhouette()?, row))).collect();
    if plain.is_empty() {
        return Ok(Vec::new());
    }
    plain.sort_by_key(|(silhouette, _)| silhouette.key);
    let users: Vec<_> = plain.chunk_by(|a, b| a.0.key == b.0.key).collect();
    let silhouettes: Vec<_> = users.iter().map(|users| users[0].0).collect();
    let known: Option<Vec<_>> = users.iter().map(|users| known_sizes(search, users)).collect();
    let limits = regions::Limits::new((0.0, f32::INFINITY), query.angle.unwrap_or((-180.0, 180.0)));
    let limits = known.as_ref().map_or(limits, |known| limits.knowing(known));
    let stretches = (silhouettes.len() > regions::MAX_UNPRUNED).then(|| gallery.stretches());
    let found = regions::propose(search.pixels, &silhouettes, stretches, limits, search.control)?;
    let poses = found.iter().flat_map(|proposal| {
        users[proposal.silhouette].iter().map(|&(_, row)| {
            (
                row,
                proposal.pose.transform() * gallery.view(row).look.portrait_from_view(),
                proposal.fit,
            )
        })
    });
    Ok(poses.collect())
}

/// The least and the greatest side of a square with the area of these views, anywhere in the picture.
/// `None` unless the query's `scale` or the camera's plane says all of that.
fn known_sizes(search: &Search, views: &[(&Silhouette, u32)]) -> Option<(f32, f32)> {
    let [right, bottom] = [search.pixels.width, search.pixels.height].map(|side| side as f32);
    let mut sizes = (f32::MAX, 0f32);
    for &(silhouette, row) in views {
        let side = silhouette.size / search.gallery.view(row).look.portrait_from_view().scale();
        for corner in [[0.0, 0.0], [right, 0.0], [0.0, bottom], [right, bottom]] {
            let (least, most) = search.query.scales(search.gallery, row, corner)?;
            sizes = (sizes.0.min(side * least), sizes.1.max(side * most));
        }
    }
    Some(sizes)
}
