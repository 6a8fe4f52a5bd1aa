//! Solids in a model file. `docs/model-format.md` lists the tensors.

use serde::{Deserialize, Serialize};

use super::aspect::Aspect;
use super::learned::{Solid, Source};
use super::mesh::{Mesh, Sphere};
use super::symmetry::Symmetries;
use crate::base::error::{Result, check_stored, damaged};
use crate::store::{Buffer, Reader, Writer};

#[derive(Serialize, Deserialize)]
struct Record {
    object: usize,
    source: Source,
    sphere: Sphere,
    symmetries: Symmetries,
}

/// Each solid comes with its object's place in the model.
pub fn write_solids<'a>(solids: &[(usize, &'a Solid)], writer: &mut Writer<'a>) {
    if solids.is_empty() {
        return;
    }
    let records = solids.iter().map(|&(object, solid)| Record {
        object,
        source: solid.source,
        sphere: solid.sphere,
        symmetries: solid.symmetries.clone(),
    });
    writer.text("solids", serde_json::json!(Vec::from_iter(records)).to_string());
    writer.ragged("solids.aspects", solids.iter().map(|(_, solid)| &*solid.aspects));
    writer.ragged("solids.vertices", solids.iter().map(|(_, solid)| &*solid.mesh.vertices));
    writer.ragged("solids.faces", solids.iter().map(|(_, solid)| &*solid.mesh.faces));
}

/// Of a model with so many `objects`.
pub fn read_solids(reader: &Reader, objects: usize) -> Result<Vec<(usize, Solid)>> {
    let Ok(text) = reader.text("solids") else { return Ok(Vec::new()) };
    let records: Vec<Record> = serde_json::from_str(text).map_err(|_| damaged("solids"))?;
    let aspects = reader.ragged::<Aspect>("solids.aspects")?;
    let vertices = reader.ragged::<[f32; 3]>("solids.vertices")?;
    let faces = reader.ragged::<[u32; 3]>("solids.faces")?;
    check_stored([aspects.len(), vertices.len(), faces.len()] == [records.len(); 3], "solids")?;
    let meshes = vertices.iter().zip(&faces).map(|(vertices, faces)| Mesh {
        vertices: vertices.to_vec(),
        faces: faces.to_vec(),
        origins: Vec::new(),
    });
    let solid = |((record, aspects), mesh): ((Record, Buffer<Aspect>), Mesh)| {
        let Record { object, source, sphere, symmetries } = record;
        let is_sound = object < objects
            && sphere.radius > 0.0
            && symmetries.is_sound()
            && !aspects.is_empty()
            && aspects.iter().all(Aspect::is_sound)
            && mesh.vertices.as_flattened().iter().all(|at| at.abs() < 1.01)
            && mesh.faces.as_flattened().iter().all(|&at| (at as usize) < mesh.vertices.len());
        check_stored(is_sound, "solids")?;
        Ok((object, Solid::new(source, sphere, symmetries, mesh, aspects)))
    };
    records.into_iter().zip(aspects).zip(meshes).map(solid).collect()
}
