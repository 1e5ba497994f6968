"""LocalGem: a personal agent that runs on its owner's computer."""
