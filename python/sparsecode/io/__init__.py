"""Files in and out: pictures, data sets and models. Nothing here is public by this name."""
