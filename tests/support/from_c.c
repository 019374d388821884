/* The header must stay valid C. The README shows these calls. */
#include <midframe/midframe.h>

mf_status denoise_from_c(float* pixels, int width, int height) {
  mf_device_options device_options = MF_INIT(mf_device_options);
  device_options.id = "cpu";
  mf_denoiser_options options = MF_INIT(mf_denoiser_options);
  options.width = width;
  options.height = height;
  mf_image image = MF_INIT(mf_image);
  image.data = pixels;
  image.width = width;
  image.height = height;
  image.channels = 3;
  mf_denoise_job job = MF_INIT(mf_denoise_job);
  job.input = job.output = &image;

  mf_device* device = NULL;
  mf_denoiser* denoiser = NULL;
  mf_status status = mf_device_create(&device_options, &device);
  if (status == MF_OK) status = mf_denoiser_create(device, &options, &denoiser);
  if (status == MF_OK) status = mf_denoiser_run(denoiser, &job, NULL);
  mf_denoiser_release(denoiser);
  mf_device_release(device);
  return status;
}
