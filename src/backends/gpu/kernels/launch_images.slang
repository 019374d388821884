// The images among the parameters of launch.slang.
import image_read;
import launch;

ImageLayout input_image(int input) { return { launch.inputs[input], input }; }
ImageLayout output_image() { return { launch.output, 0 }; }
