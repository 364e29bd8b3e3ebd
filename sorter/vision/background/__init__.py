"""What the view shows with no product in it: the belt or the carriers, their shadows and their marks."""
