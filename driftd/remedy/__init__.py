"""From findings to actions, through the guards, to the cloud and back. Nothing else can reach the writes."""
