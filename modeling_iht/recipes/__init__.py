"""What a run trains, and how: the settings, their presets, and each model family's stages."""
