"""Volumes as sequences of slices: NIfTI, NRRD, MetaImage, DICOM series and TIFF stacks."""
