"""Between pixels and millimetres: ideal cameras, the maps through a lens, and calibration."""
