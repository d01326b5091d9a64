"""FreiHAND and HO3D: the joints and mesh of one hand."""
