"""The ufuncs of `condbias.special`."""
