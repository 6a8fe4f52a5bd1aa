//! The Python module `coherency_rs._core`, which `_core.pyi` documents. Only this folder knows PyO3.

mod allocator;
mod arrays;
mod camera;
mod cues;
mod engine;
mod inspect;
mod meshes;
mod patches;
mod run;
mod thesis;
mod track;

use std::num::NonZero;

use pyo3::exceptions::PySystemError;
use pyo3::panic::PanicException;
use pyo3::prelude::*;

use crate::base::error::Error;

pyo3::import_exception!(coherency_rs.errors, InputError);
pyo3::import_exception!(coherency_rs.errors, FileError);
pyo3::import_exception!(coherency_rs.errors, ModelFileError);
pyo3::import_exception!(coherency_rs.errors, OutOfMemoryError);
pyo3::import_exception!(coherency_rs.errors, InternalError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Input(message) => InputError::new_err(message),
            Error::ModelFile(message) => ModelFileError::new_err(message),
            Error::Io(cause) => FileError::new_err(cause.to_string()),
            Error::OutOfMemory | Error::NoThreads(_) => {
                OutOfMemoryError::new_err(error.to_string())
            }
            Error::Internal(_) => InternalError::new_err(error.to_string()),
            Error::Stopped => pyo3::exceptions::PyKeyboardInterrupt::new_err(()),
        }
    }
}

#[pyfunction]
fn set_threads(count: Option<NonZero<usize>>) {
    crate::base::threads::set_count(count);
}

#[pyfunction]
fn threads() -> usize {
    crate::base::threads::count()
}

#[pyfunction]
fn simd_level() -> &'static str {
    crate::base::simd::level().1
}

#[pymodule(gil_used = true)]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    crate::base::simd::check_cap().map_err(pyo3::exceptions::PyImportError::new_err)?;
    // The instruction set is detected under a lock, which no later `fork` must find taken.
    crate::base::simd::level();
    // `run` catches the panics of the work. PyO3 raises those of the bindings themselves as a
    // `BaseException` of this extension's own, which `except Exception` would let through. Python
    // only lets a built-in first base be swapped for another.
    let py = module.py();
    let bases = (py.get_type::<PySystemError>(), py.get_type::<InternalError>());
    py.get_type::<PanicException>().setattr("__bases__", bases)?;
    module.add("PanicException", py.get_type::<PanicException>())?;
    module.add_class::<engine::PyEngine>()?;
    module.add_class::<engine::PyParameters>()?;
    module.add_class::<inspect::PyInspector>()?;
    camera::register(module)?;
    module.add_class::<track::PyTracker>()?;
    cues::register(module)?;
    module.add_function(wrap_pyfunction!(set_threads, module)?)?;
    module.add_function(wrap_pyfunction!(threads, module)?)?;
    module.add_function(wrap_pyfunction!(simd_level, module)?)?;
    module.add_function(wrap_pyfunction!(patches::patches, module)?)?;
    module.add_function(wrap_pyfunction!(meshes::render, module)?)?;
    module.add_class::<thesis::DescriptorTree>()?;
    module.add_function(wrap_pyfunction!(thesis::describe_windows, module)?)?;
    module.add_function(wrap_pyfunction!(thesis::fit_bases, module)?)?;
    Ok(())
}
