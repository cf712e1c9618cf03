"""Take secrets, or all content, out of events before they are stored."""
