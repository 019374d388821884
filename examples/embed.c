/* Denoises inside a Vulkan frame: the least that a host needs. The noisy image is a grey wall, in a buffer
 * that the CPU can reach, so that the program can show what happened to the noise. */
#include <math.h>
#include <midframe/vulkan.h>
#include <stdio.h>
#include <stdlib.h>

enum { kSide = 32, kValues = kSide * kSide * 3, kFrames = 2 };

static void vk(VkResult result) {
  if (result >= VK_SUCCESS) return;
  fprintf(stderr, "Vulkan error %d\n", result);
  exit(1);
}

static void mf(mf_status status) {
  if (status == MF_OK) return;
  fprintf(stderr, "%s\n", mf_last_error());
  exit(1);
}

static VkDeviceMemory bind_host_memory(VkPhysicalDevice gpu, VkDevice device, VkBuffer buffer) {
  const VkMemoryPropertyFlags wanted =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  VkMemoryRequirements needed;
  VkPhysicalDeviceMemoryProperties types;
  vkGetBufferMemoryRequirements(device, buffer, &needed);
  vkGetPhysicalDeviceMemoryProperties(gpu, &types);
  VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needed.size, 0};
  while ((needed.memoryTypeBits >> info.memoryTypeIndex & 1) == 0 ||
         (types.memoryTypes[info.memoryTypeIndex].propertyFlags & wanted) != wanted)
    ++info.memoryTypeIndex;
  VkDeviceMemory memory = VK_NULL_HANDLE;
  vk(vkAllocateMemory(device, &info, NULL, &memory));
  vk(vkBindBufferMemory(device, buffer, memory, 0));
  return memory;
}

/* The mean step from a pixel to the next. */
static double roughness(const float* values) {
  double sum = 0;
  for (int i = 3; i < kValues; ++i) sum += fabsf(values[i] - values[i - 3]);
  return sum / (kValues - 3);
}

static void run_frames(mf_device* midframe, VkDevice device, VkBuffer buffer) {
  mf_denoiser_options options = MF_INIT(mf_denoiser_options);
  options.width = options.height = kSide;
  options.quality = MF_QUALITY_FAST;
  mf_denoiser* denoiser = NULL;
  mf(mf_denoiser_create(midframe, &options, &denoiser));

  /* For a VkImage, set view in place of buffer. */
  mf_vulkan_image input = MF_INIT(mf_vulkan_image);
  input.buffer = buffer;
  input.format = VK_FORMAT_R32G32B32_SFLOAT;
  input.width = input.height = kSide;
  mf_vulkan_image output = input;
  output.y = kSide;
  mf_vulkan_denoise_job job = MF_INIT(mf_vulkan_denoise_job);
  job.input = &input;
  job.output = &output;

  VkQueue queue = VK_NULL_HANDLE;
  VkCommandPool pool = VK_NULL_HANDLE;
  VkCommandBuffer commands = VK_NULL_HANDLE;
  vkGetDeviceQueue(device, 0, 0, &queue);
  vk(vkCreateCommandPool(device, &(VkCommandPoolCreateInfo){VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO}, NULL,
                         &pool));
  const VkCommandBufferAllocateInfo one = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1};
  vk(vkAllocateCommandBuffers(device, &one, &commands));

  for (uint64_t frame = 1; frame <= kFrames; ++frame) {
    vk(vkResetCommandPool(device, pool, 0));
    vk(vkBeginCommandBuffer(commands,
                            &(VkCommandBufferBeginInfo){VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO}));

    /* This host waits for each frame. With three in flight, the finished one would be frame - 3. */
    mf(mf_device_begin_frame(midframe, frame, frame - 1));
    mf(mf_vulkan_record_denoise(denoiser, commands, &job));

    const VkMemoryBarrier written = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_SHADER_WRITE_BIT,
                                     VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                         &written, 0, NULL, 0, NULL);
    vk(vkEndCommandBuffer(commands));
    const VkSubmitInfo submit = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
    vk(vkQueueSubmit(queue, 1, &submit, VK_NULL_HANDLE));
    vk(vkQueueWaitIdle(queue));
  }
  mf(mf_device_finish_frames(midframe));
  mf_denoiser_release(denoiser);
  vkDestroyCommandPool(device, pool, NULL);
}

int main(void) {
  const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .apiVersion = VK_API_VERSION_1_2};
  const VkInstanceCreateInfo instance_info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                              .pApplicationInfo = &application};
  mf_vulkan_device_options host = MF_INIT(mf_vulkan_device_options);
  host.get_instance_proc_addr = vkGetInstanceProcAddr;
  vk(vkCreateInstance(&instance_info, NULL, &host.instance));
  vk(vkEnumeratePhysicalDevices(host.instance, &(uint32_t){1}, &host.physical_device));

  /* Midframe adds what it would like to the host's own wishes. Queue family 0 has compute on nearly all GPUs.
   */
  const VkDeviceQueueCreateInfo queue = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1}};
  VkDeviceCreateInfo device_info = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
  mf_vulkan_needs* needs = NULL;
  mf(mf_vulkan_needs_create(vkGetInstanceProcAddr, host.instance, host.physical_device, &needs));
  mf(mf_vulkan_needs_apply(needs, &device_info));
  vk(vkCreateDevice(host.physical_device, &device_info, NULL, &host.device));
  host.instance_info = &instance_info;
  host.device_info = &device_info;
  mf_device* midframe = NULL;
  mf(mf_vulkan_adopt_device(&host, &midframe));
  mf_vulkan_needs_release(needs);

  const VkBufferCreateInfo buffer_info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                          .size = sizeof(float) * 2 * kValues,
                                          .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
  VkBuffer buffer = VK_NULL_HANDLE;
  vk(vkCreateBuffer(host.device, &buffer_info, NULL, &buffer));
  VkDeviceMemory memory = bind_host_memory(host.physical_device, host.device, buffer);
  void* mapped = NULL;
  vk(vkMapMemory(host.device, memory, 0, VK_WHOLE_SIZE, 0, &mapped));
  float* values = mapped;
  uint32_t noise = 1;
  for (int i = 0; i < kValues; ++i) {
    if (i % 3 == 0) noise = noise * 1664525 + 1013904223;
    values[i] = (float)(noise >> 24) / 255;
  }

  run_frames(midframe, host.device, buffer);
  const double before = roughness(values);
  const double after = roughness(values + kValues);
  const float middle = values[kValues + kValues / 2 + kSide / 2 * 3];
  printf("roughness %.3f before and %.3f after; the middle pixel is %.2f\n", before, after, middle);

  mf_device_release(midframe);
  vkDestroyBuffer(host.device, buffer, NULL);
  vkFreeMemory(host.device, memory, NULL);
  vkDestroyDevice(host.device, NULL);
  vkDestroyInstance(host.instance, NULL);
  return after < before / 4 && middle > 0.35 && middle < 0.65 ? 0 : 1;
}
