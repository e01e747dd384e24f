"""The scientific domain: a related-work section, whose agent must find the cited papers."""
