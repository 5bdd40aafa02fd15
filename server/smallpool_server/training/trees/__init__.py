"""The stage of the auto model that grows shared trees."""
