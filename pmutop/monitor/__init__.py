"""From a source to frames: paced for text, or under a cursor for a screen. Knows no screen."""
