"""A model as a value, its folder, and the pretrained families that become one."""
