"""Tests of the real binary against real servers, in a folder for each part."""
