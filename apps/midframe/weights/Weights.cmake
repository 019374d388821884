# Compiles the list of standard weights into the tool.
file(CONFIGURE OUTPUT weights_catalogue.inc CONTENT "${midframe_weights_catalogue}")

# The tool and all that it needs to run.
add_custom_target(midframe_ready ALL)
add_dependencies(midframe_ready midframe_tool midframe_weights)
