"""Running a plan's stages as tasks. Every engine shares this."""
